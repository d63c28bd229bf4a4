"""The supplement's statements, one file per subject. A claim is added by adding it to that file's list."""

from bgsc.verification._theory._claims import atoms, constants, programs, updates

CLAIMS = (*programs.CLAIMS, *constants.CLAIMS, *updates.CLAIMS, *atoms.CLAIMS)
