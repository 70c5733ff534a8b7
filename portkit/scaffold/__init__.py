"""The files that `init` writes: settings, a vendor's wheel and the CI workflow."""
