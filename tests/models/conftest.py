import mmedge.plugin  # noqa: F401  (applies the patches and registers the components)
