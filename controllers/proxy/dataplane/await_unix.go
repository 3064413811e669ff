//go:build unix

package dataplane

import (
	"cmp"
	"errors"
	"syscall"
)

// awaitData returns once a read from a socket would not block. It takes nothing from it.
func awaitData(socket syscall.Conn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var peekErr error
	err = raw.Read(func(fd uintptr) (done bool) {
		var first [1]byte
		_, _, peekErr = syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(peekErr, syscall.EAGAIN)
	})
	return cmp.Or(err, peekErr)
}
