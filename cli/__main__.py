from bgsc.cli import main

raise SystemExit(main())
