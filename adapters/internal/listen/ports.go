package listen

import (
	"fmt"
	"net"
	"strconv"
)

// Ports is a listener's own port, at offset 0, and its brokers' ports after it. Its owner locks it.
type Ports struct {
	// PublicHost and PublicPort are where clients find the listener's own port.
	PublicHost string
	PublicPort int
	// Open holds the bound ports by their offset.
	Open map[int]*net.TCPListener

	host string
	port int
}

// NewPorts takes the addresses apart, and binds nothing.
func NewPorts(listen, advertise string) (p Ports, err error) {
	p.Open = map[int]*net.TCPListener{}
	if p.host, p.port, err = split(listen); err == nil {
		p.PublicHost, p.PublicPort, err = split(advertise)
	}
	return p, err
}

func split(address string) (string, int, error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	port, err := strconv.Atoi(digits)
	if err != nil {
		return "", 0, fmt.Errorf("address %s: the port is not a number", address)
	}
	return host, port, nil
}

// Bind opens the port at an offset.
func (p *Ports) Bind(offset int) (*net.TCPListener, error) {
	port, err := Bind(net.JoinHostPort(p.host, strconv.Itoa(p.port+offset)))
	if err == nil {
		p.Open[offset] = port
	}
	return port, err
}

// Close closes all that are bound.
func (p *Ports) Close() {
	for _, port := range p.Open {
		port.Close()
	}
}

// Bind opens a port.
func Bind(address string) (*net.TCPListener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	return net.ListenTCP("tcp", resolved)
}
