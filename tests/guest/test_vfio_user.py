"""The messages that QEMU sends, packed from the protocol's specification."""

import errno
import json
import mmap
import os
import socket
import struct

import pytest

from tests.support import card
from wavetank.errors import WavetankError
from wavetank.guest.vfio_user import Server


class Client:
    def __init__(self, driver):
        self.socket, theirs = socket.socketpair()
        self.server = Server(theirs, driver.card)

    def send(self, command, body=b"", descriptors=(), flags=0):
        header = struct.pack("<HHIII", 77, command, 16 + len(body), flags, 0)
        socket.send_fds(self.socket, [header + body], descriptors)
        self.server.serve()

    def ask(self, *request, error=0):
        self.send(*request)
        reply, self.descriptors, _, _ = socket.recv_fds(self.socket, 4096, 1)
        header = 77, request[0], len(reply), 0x21 if error else 1, error
        assert struct.unpack_from("<HHIII", reply) == header
        return reply[16:]


@pytest.fixture
def driver():
    with card.machine() as machine:
        yield card.Driver(machine)


@pytest.fixture
def client(driver):
    return Client(driver)


def test_it_introduces_itself_as_a_pci_device(client):
    version = client.ask(1, struct.pack("<HH", 0, 0) + b"{}\0")
    assert "capabilities" in json.loads(version[4:-1])
    assert struct.unpack("<4I", client.ask(4, bytes(16))) == (16, 2, 9, 5)
    assert client.ask(9, struct.pack("<QII", 0, 7, 4))[16:] == struct.pack("<HH", 0x1002, 0x740F)


def test_it_takes_up_only_what_the_client_proposes(client):
    proposal = json.dumps({"capabilities": {"max_msg_fds": 16, "write_multiple": True}})
    version = client.ask(1, struct.pack("<HH", 0, 3) + proposal.encode() + b"\0")
    assert (version[:4], json.loads(version[4:-1])) == (
        bytes(4),
        {"capabilities": {"max_msg_fds": 1}},
    )
    with pytest.raises(WavetankError, match="version 1 of vfio-user"):
        client.ask(1, struct.pack("<HH", 1, 0))


def test_device_memory_is_a_file_to_map(client, driver):
    info = struct.unpack("<4I2Q", client.ask(5, struct.pack("<4I2Q", 32, 0, 0, 0, 0, 0)))
    assert (info[1], info[4]) == (7, 4 << 30)
    mmap.mmap(client.descriptors[0], 4096)[:2] = b"hi"
    assert driver.vram.read(0, 2) == b"hi"


def test_a_posted_write_gets_no_reply(client):
    place = struct.pack("<QII", card.SCRATCH_REG0 * 4, 5, 4)
    client.send(10, place + b"abcd", flags=0x10)
    assert client.ask(9, place) == place + b"abcd"


def test_interrupts_go_to_the_eventfd_and_into_the_ram_that_it_is_given(client, driver):
    eventfd, window = os.eventfd(0, os.EFD_NONBLOCK), (card.RAM_ADDRESS, card.RAM_SIZE)
    client.ask(3, struct.pack("<IIQQ", 24, 0, *window))
    client.ask(2, struct.pack("<IIQQQ", 32, 3, 0, *window), [driver.ram.descriptor])
    client.ask(8, struct.pack("<5I", 20, 0x24, 1, 0, 1), [eventfd])
    driver.start()
    driver.submit_sdma(6, 0)
    assert os.eventfd_read(eventfd) == len(driver.interrupts()) == 1


def test_an_unknown_command_is_refused(client):
    assert client.ask(99, error=errno.ENOTSUP) == b""


def test_the_end_of_the_connection_is_noticed(client):
    client.socket.send(b"half")
    client.socket.close()
    with pytest.raises(ConnectionError):
        client.server.serve()
