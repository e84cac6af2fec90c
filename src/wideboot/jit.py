"""The one policy for compiling and caching kernels.

Numba's own cache notices edits only to a kernel's file, not to the functions it calls, and
ignores the bounds-check setting. So the cache folder is named after all kernel sources, the CPU
and that setting. Kernel sources are the modules that use this one or Numba, and `sums`; constants
that kernels read belong in those.
"""

import hashlib
import logging
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import llvmlite.binding
import numba
import platformdirs
from numba.core import caching, codegen
from numba.core.runtime import rtsys
from numba.core.types.misc import unliteral

from wideboot.pipelines import HelperPipeline, KernelPipeline

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without Numba's runtime, a view of an array costs no atomic change of its reference count.
_BORROWING = {"_nrt": False}
_IMPORTS_NUMBA = re.compile(rb"\n(from|import) (numba|wideboot\.jit)\b")
_DAMAGE = (EOFError, pickle.UnpicklingError)  # of a file cut short by a power failure
_LOCK_SECONDS = 10

log = logging.getLogger(__name__)


def kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile a function that Python calls: on first use, without the GIL, cached on disk."""
    _name_apart(function)
    dispatcher = numba.njit(pipeline_class=KernelPipeline, **_OPTIONS, **options)(function)
    try:
        dispatcher._cache = _KernelCache(function)
    except RuntimeError:
        _announce_uncached("no home folder, or no source files")
    return cast(F, dispatcher)


def borrowing[F: Callable[..., Any]](function: F) -> F:
    """A kernel that neither allocates nor returns an array, and so makes views for free."""
    return kernel(function, **_BORROWING)


def helper[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile a function that only kernels call. It is cached inside each of them.

    It borrows their arrays, and can neither allocate nor return one.
    """
    _name_apart(function)
    dispatcher = numba.njit(
        pipeline_class=HelperPipeline, no_cpython_wrapper=True, **_OPTIONS, **_BORROWING, **options
    )(function)
    # Numba would compile it again for each constant argument, even a counter that starts at 0.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return cast(F, dispatcher)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A helper that is always compiled into its caller, so that its vectors stay in registers."""
    return helper(function, forceinline=True)


def fused[F: Callable[..., Any]](function: F) -> F:
    """A helper that rounds a product and a sum once, where the CPU has an instruction for that."""
    return helper(function, fastmath={"contract"})


def reduction[F: Callable[..., Any]](function: F) -> F:
    """A helper whose floating-point sums may be reordered, which lets them use vector lanes.

    The order still depends only on the CPU and the length summed, and NaN keeps its meaning.
    """
    return helper(function, fastmath={"reassoc", "contract"})


def _name_apart(function: Any) -> None:
    """Put the numbers and helpers that a closure captures into its name.

    Numba would number closures as it compiles them, so two that were cached by different processes
    could share a symbol, and a third process would run one in place of the other.
    """
    if function.__closure__:
        captured = [cell.cell_contents for cell in function.__closure__]
        names = repr([getattr(each, "__qualname__", each) for each in captured])
        function.__qualname__ += f"_{hashlib.sha256(names.encode()).hexdigest()[:12]}"


@cache
def cpu_features() -> frozenset[str]:
    """The instruction sets that Numba compiles for; `NUMBA_CPU_NAME=generic` leaves none."""
    features = numba.config.CPU_FEATURES
    if features is None:
        features = codegen.get_host_cpu_features()
    return frozenset(flag[1:] for flag in features.split(",") if flag.startswith("+"))


@cache
def _cache_folder() -> Path:
    """Raises RuntimeError for a user who has no home."""
    cpu = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    settings = (numba.__version__, cpu, sorted(cpu_features()), numba.config.BOUNDSCHECK)
    digest = hashlib.sha256(repr(settings).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "sums" or _IMPORTS_NUMBA.search(source):
            digest.update(source)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("wideboot")
    return Path(root, f"kernels-{digest.hexdigest()[:16]}").expanduser()


@cache
def _announce_compiling() -> None:
    log.info("Compiling kernels for this CPU. Later runs start at once.")


@cache
def _announce_uncached(reason: str) -> None:
    log.warning(f"Kernels cannot be kept ({reason}). NUMBA_CACHE_DIR can name a folder for them.")


class _Locator(caching.InTreeCacheLocator):
    def __init__(self, function: Callable[..., Any], source: str) -> None:
        super().__init__(function, source)
        self._cache_path = str(_cache_folder() / function.__module__)

    def ensure_cache_path(self) -> None:
        """Numba would ignore a cache that it cannot write to, such as a container image's."""


class _KernelCache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = (_Locator,)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba would add a closure's pickle, which for a helper differs in every process."""
        return signature, codegen.magic_tuple()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import everything that compiling needs, which takes a third of a second.
        rtsys.initialize(context)
        compiled = None
        with suppress(OSError, *_DAMAGE):
            compiled = self._load_overload(signature, context)
        if compiled is None:
            _announce_compiling()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from filelock import FileLock

        folder = Path(self.cache_path)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # Unlocked, two processes can file different signatures under one name.
            with FileLock(folder / "lock", timeout=_LOCK_SECONDS):
                try:
                    super().save_overload(signature, compiled)
                except _DAMAGE:
                    for path in folder.glob(f"{self._impl.filename_base}.*"):
                        path.unlink()
                    super().save_overload(signature, compiled)
        except (OSError, NotImplementedError) as error:  # some network file systems have no locks
            _announce_uncached(getattr(error, "strerror", None) or "they cannot be locked")
