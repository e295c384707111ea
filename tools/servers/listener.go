package servers

import (
	"context"
	"net"
)

// StartListener runs a program in dir, on the processors of a taskset list, with a free address as one more argument.
// It returns once the program accepts connections there.
func StartListener(ctx context.Context, dir, cpus string, argv ...string) (*Process, error) {
	p, err := newProcess(dir)
	if err != nil {
		return nil, err
	}
	if p.Addr, err = ReserveAddr(); err != nil {
		return nil, err
	}
	p.argv = append(pinned(cpus, argv), p.Addr)
	p.ready = func(addr string) bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}
	if err := p.start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}
