"""The products and convolutions that a network is handed: a plain reference set, and a fast set for CPUs."""

from jaxvir.compute import devices
from jaxvir.compute.operations.cpu import CpuOperations
from jaxvir.compute.operations.interface import Operations
from jaxvir.compute.operations.large_images import LargeImageOperations
from jaxvir.compute.operations.reference import ReferenceOperations

__all__ = ["CpuOperations", "Operations", "ReferenceOperations", "for_large_images", "for_this_machine"]


def for_this_machine(dtype: str) -> Operations:
    """The fastest set here, with operands of type `dtype`."""
    return CpuOperations(dtype) if devices.on_cpu() else ReferenceOperations(dtype)


def for_large_images(dtype: str) -> Operations:
    """On a CPU, always in float32."""
    return LargeImageOperations("float32") if devices.on_cpu() else for_this_machine(dtype)
