package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// Ports come in blocks, above those that managed brokers pick and below the ephemeral range.
// A lock file for each block keeps concurrent test processes apart.
const (
	firstPort  = 20000
	blockSize  = 20
	blockCount = 600
)

// Ports reserves count consecutive free loopback ports until the test ends, and returns the first.
func Ports(t testing.TB, count int) int {
	t.Helper()
	first, release, err := reservePorts(count)
	Check(t, err)
	t.Cleanup(release)
	return first
}

// Address returns the loopback address of a port.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// RelayHost is a second loopback address, which Linux has. A server that advertises it is reached through whatever listens there.
const RelayHost = "127.0.0.2"

// Relayed returns the address with the same port on RelayHost.
func Relayed(address string) string { return RelayHost + address[strings.LastIndexByte(address, ':'):] }

// reserveAround is reservePorts, but takes the caller's word that a fixed port and its neighbours are free. Offset is its place among them.
func reserveAround(fixed, offset, count int) (first int, release func(), err error) {
	if fixed == 0 {
		return reservePorts(count)
	}
	return fixed - offset, func() {}, nil
}

func reservePorts(count int) (first int, release func(), err error) {
	blocks := (count + blockSize - 1) / blockSize
	if blocks < 1 || blocks > blockCount {
		return 0, nil, fmt.Errorf("reserve %d ports: the range holds 1 to %d", count, blockSize*blockCount)
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("topicgate-ports-%d", os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, nil, fmt.Errorf("reserve ports: %w", err)
	}
	for _, block := range rand.Perm(blockCount - blocks + 1) {
		first = firstPort + block*blockSize
		if release, err = reserve(dir, first, count); err == nil {
			return first, release, nil
		}
	}
	return 0, nil, fmt.Errorf("reserve %d ports: %w", count, err)
}

func reserve(dir string, first, count int) (func(), error) {
	var locks []*flock.Flock
	release := func() {
		for _, lock := range locks {
			lock.Close()
		}
	}
	for port := first; port < first+count; port += blockSize {
		lock := flock.New(filepath.Join(dir, strconv.Itoa(port)))
		if locked, err := lock.TryLock(); !locked {
			release()
			if err == nil {
				err = fmt.Errorf("port %d is reserved", port)
			}
			return nil, err
		}
		locks = append(locks, lock)
	}
	for port := first; port < first+count; port++ {
		listener, err := net.Listen("tcp", Address(port))
		if err != nil {
			release()
			return nil, err
		}
		listener.Close()
	}
	return release, nil
}
