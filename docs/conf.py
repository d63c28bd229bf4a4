"""The manual: `sphinx-build -W docs site`. It runs the lessons, and loads nothing from the network."""

from importlib.metadata import version as installed

project, release = "bgsc", installed("bgsc")
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx-mathjax-offline"]
exclude_patterns = ["conf.py", "lessons/answers.py", "lessons/grading.py", "figures/*.py"]
html_theme, html_title, html_show_copyright = "furo", "bgsc", False
default_role = "code"

myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3
nb_custom_formats = {".py": ["jupytext.reads", {"fmt": "py:percent"}]}
nb_execution_mode, nb_execution_timeout, nb_execution_raise_on_error, nb_merge_streams = "force", 120, True, True

autodoc_default_options = {"members": True}
autodoc_member_order, autodoc_typehints, napoleon_use_ivar = "bysource", "none", True
