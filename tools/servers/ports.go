package servers

import (
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"
)

// ReserveAddr returns a free loopback address that stays reserved until this
// process exits.
//
// The reservation is a socket that is bound but never listens. The kernel then
// gives the port to nobody who asks for any free one, whether another test
// process or an outgoing connection, even while the server is down. A server
// that names the port and sets SO_REUSEADDR, as all do, can still listen on it.
func ReserveAddr() (string, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", fmt.Errorf("reserving a port: %w", err)
	}
	addr, err := bindLoopback(fd)
	if err != nil {
		return "", errors.Join(fmt.Errorf("reserving a port: %w", err), unix.Close(fd))
	}
	return addr.String(), nil
}

func bindLoopback(fd int) (netip.AddrPort, error) {
	loopback := [4]byte{127, 0, 0, 1}
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return netip.AddrPort{}, err
	}
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback}); err != nil {
		return netip.AddrPort{}, err
	}
	bound, err := unix.Getsockname(fd)
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.AddrPortFrom(netip.AddrFrom4(loopback), uint16(bound.(*unix.SockaddrInet4).Port)), nil
}
