from setuptools import Extension, setup

setup(
    name="fastnorm",
    version="1.0",
    packages=["fastnorm"],
    package_dir={"": "src"},
    ext_modules=[Extension("fastnorm.kernel", ["src/kernel.c"], libraries=["m"])],
)
