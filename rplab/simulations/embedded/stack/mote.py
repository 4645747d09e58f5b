"""A mote from one boot to the next: link layer, router and the `rpl-udp` application."""

from random import Random

from rplab.simulations.embedded.stack import messages
from rplab.simulations.embedded.stack.classic import RplClassic
from rplab.simulations.embedded.stack.csma import Csma
from rplab.simulations.embedded.stack.firmware import ROOT, Firmware
from rplab.simulations.embedded.stack.lite import RplLite
from rplab.simulations.embedded.stack.medium import Radio
from rplab.simulations.embedded.stack.processor import Timer
from rplab.simulations.embedded.stack.router import Router


class Mote:
    """Boots behind `radio`, and unless it is the root, greets the root at intervals."""

    def __init__(self, radio: Radio, firmware: Firmware, seed: str) -> None:
        self.firmware = firmware
        self.mac = mac = Csma(radio, f"stack {seed}", firmware.instance)
        self.router: Router = (
            RplClassic(mac, firmware) if firmware.storing else RplLite(mac, firmware)
        )
        mac.network = self.router
        radio.driver = mac
        radio.inbox = None
        self.router.start()

        # The application has its own random numbers, so that an attack doesn't shift its schedule.
        self.random = Random(f"traffic {seed}").random
        self.greetings = 0
        self.timer = Timer(mac, self.greet)
        if radio.node != ROOT:
            self.timer.start(int(firmware.send_interval_ms * self.random()))

    def greet(self) -> None:
        """Send `hello N`, provided that an answer could come back."""
        if self.router.is_reachable():
            text = f"hello {self.greetings}".ljust(self.firmware.payload)
            self.router.send(messages.udp(self.mac.node, ROOT, text.encode()))
            self.greetings += 1
        self.timer.start(int(self.firmware.send_interval_ms * (0.9 + 0.2 * self.random())))
