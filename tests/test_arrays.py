from wildfire_gis.arrays import compile_kernel


def test_compile_kernel_works_without_writable_cache(monkeypatch):
    def add_one(value):
        return value + 1

    def reject_directory(self):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", reject_directory)
    assert compile_kernel(add_one)(1) == 2
