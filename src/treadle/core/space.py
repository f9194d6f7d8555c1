"""The room on one machine, with its GPUs counted per device."""

from treadle.core.lanes import GPU_SHIFT, LANE, WHOLE, Lanes, copies
from treadle.core.timers import Timed


class Space(Timed):
    """A node, or a copy of one on which things are tried on paper. Use may exceed the total.

    Only a node has a deadline, but a compiled class can have only one base.
    """

    __slots__ = ("devices", "free", "lanes", "room", "total", "used", "withheld")

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.total = 0
        self.used = 0
        self.devices: list[int] = []  # Thousandths in use. After a shrink it is longer than the total.
        self.withheld: tuple[int, ...] = ()  # Devices that no task gets for now. Set it before `resize`.
        self.free = 0
        self.room = 0  # As `free`, but with the GPUs that one task could get: whole devices, or a part of one.

    def sketch(self) -> "Space":
        copy = Space(self.lanes)
        copy.total, copy.used, copy.free, copy.room = self.total, self.used, self.free, self.room
        copy.devices, copy.withheld = self.devices.copy(), self.withheld
        return copy

    def emptied(self) -> "Space":
        copy = Space(self.lanes)
        copy.withheld = self.withheld
        copy.resize(self.total)
        return copy

    def resize(self, total: int) -> None:
        self.total = total
        self.devices += [0] * (self._device_count() - len(self.devices))
        self.change(0, ())

    def take(self, size: int) -> tuple[int, ...]:
        """Takes room that is known to be there, and says which devices came with it."""
        gpus = self._pick_devices(size >> GPU_SHIFT & LANE) if self.devices else ()
        self.change(size, gpus)
        return gpus

    def change(self, size: int, gpus: tuple[int, ...]) -> None:
        """Adds use on these devices; a negative size gives it back."""
        self.used += size
        self.room = self.free = self.lanes.minus(self.total, self.used)
        if gpus:
            each = (abs(size) >> GPU_SHIFT & LANE) // len(gpus)
            self.devices += [0] * (max(gpus) + 1 - len(self.devices))
            for device in gpus:
                self.devices[device] += each if size > 0 else -each
        if self.devices and (free := self.free >> GPU_SHIFT & LANE):
            usable = self.usable()
            largest = usable.count(0) * WHOLE or max(WHOLE - min(usable, default=WHOLE), 0)
            self.room -= max(free - largest, 0) << GPU_SHIFT

    def fits(self, size: int, count: int) -> bool:
        return self.lanes.fits(size, self.room) and (count == 1 or self.copies(size, count) == count)

    def copies(self, size: int, most: int) -> int:
        count = copies(size, self.free, most)
        if wanted := size >> GPU_SHIFT & LANE:
            usable = self.usable()
            if wanted >= WHOLE:
                return min(count, usable.count(0) * WHOLE // wanted)
            return min(count, sum(max(WHOLE - used, 0) // wanted for used in usable))
        return count

    def usable(self) -> list[int]:
        """The use of each device within the total. One that is withheld reads as full."""
        usable = self.devices[: self._device_count()]
        if self.withheld:
            return [WHOLE if device in self.withheld else used for device, used in enumerate(usable)]
        return usable

    def _device_count(self) -> int:
        return (self.total >> GPU_SHIFT & LANE) // WHOLE

    def _pick_devices(self, wanted: int) -> tuple[int, ...]:
        if not wanted:
            return ()
        usable = [device for device in range(self._device_count()) if device not in self.withheld]
        if wanted >= WHOLE:
            return tuple([device for device in usable if not self.devices[device]][: wanted // WHOLE])
        # The fullest device that holds it, so that whole ones stay whole.
        fitting = [device for device in usable if self.devices[device] + wanted <= WHOLE]
        return (max(fitting, key=self.devices.__getitem__),)
