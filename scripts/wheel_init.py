"""Keeps the integrations in the config folder visible beside those installed by pip.

The wheel installs this file as `custom_components/__init__.py`. Home Assistant puts its
config folder on `sys.path` only while it imports this package. A namespace package
would work out its path again afterwards, find `site-packages` alone, and so hide every
other custom integration. This fixes the path during that import, config folder first.
"""

from pkgutil import extend_path

__path__ = extend_path([], __name__)
