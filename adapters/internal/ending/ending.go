// Package ending names why a client connection ends, the same way in every protocol.
package ending

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"syscall"

	"topicgate/adapters/internal/stream"
	"topicgate/adapters/internal/traffic"
	"topicgate/gateway"
	"topicgate/internal/capacity"
)

// Cause is the name that logs and metrics give a reason.
type Cause string

// The causes.
const (
	Client      Cause = "client"
	Broker      Cause = "broker"
	Shutdown    Cause = "shutdown"
	Idle        Cause = "idle"
	Backend     Cause = "backend-error"
	Handshake   Cause = "handshake"
	TLSMismatch Cause = "tls-mismatch"
	Malformed   Cause = "malformed-frame"
	Oversized   Cause = "oversized-frame"
	Stalled     Cause = "stalled-frame"
	Unsupported Cause = "unsupported-request"
	Login       Cause = "login"
	Denied      Cause = "denied"
	Quota       Cause = "quota"
	Overload    Cause = "overload"
	Panic       Cause = "panic"
)

// ErrShutdown ends the connections of a gateway that is stopping.
var ErrShutdown = Shutdown.Wrap(capacity.ErrStopping)

// ErrLeftThrottled ends the connection of a client that has hung up during a pause.
var ErrLeftThrottled = Client.Errorf("the client left while it was throttled")

// Error is the reason for which a connection ends.
type Error struct {
	Cause Cause
	err   error
}

func (e *Error) Error() string { return e.err.Error() }

// Wrap returns the error that ends a connection for this cause, unless the process's gate is behind it. Nil stays nil.
func (c Cause) Wrap(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, capacity.ErrOverload):
		c = Overload
	case errors.Is(err, capacity.ErrStopping):
		c = Shutdown
	}
	return &Error{Cause: c, err: err}
}

// Errorf is Wrap with a formatted message.
func (c Cause) Errorf(format string, args ...any) error { return c.Wrap(fmt.Errorf(format, args...)) }

// Guarded turns a panic into an error, so that it ends one connection and not the process.
func Guarded(run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = Panic.Errorf("%v\n%s", value, debug.Stack())
		}
	}()
	return run()
}

// Guard is Guarded for work that has no error of its own, such as a timer's.
func Guard(run func(), fail func(error)) {
	if err := Guarded(func() error { run(); return nil }); err != nil {
		fail(err)
	}
}

// OfClient names a failure to read from a client.
func OfClient(err error, loggedIn bool) error {
	size, oversized := errors.AsType[*stream.SizeError](err)
	switch {
	case oversized && size.LooksLikeTLS():
		return TLSMismatch.Errorf("the client speaks TLS, but this listener is plaintext")
	case oversized && size.LooksLikePROXY():
		return Handshake.Errorf("a PROXY header came from a source that proxyProtocolFrom does not list")
	case oversized:
		return Oversized.Wrap(err)
	case errors.Is(err, stream.ErrStalled):
		return Stalled.Wrap(err)
	case errors.Is(err, stream.ErrTruncated):
		return Malformed.Wrap(err)
	case errors.Is(err, stream.ErrIdle) && !loggedIn:
		return Login.Errorf("no login within the time limit")
	case errors.Is(err, stream.ErrIdle):
		return Idle.Wrap(err)
	}
	return Client.Wrap(err)
}

// OfBroker tells a broker that hung up, as brokers do, from one that misbehaved.
func OfBroker(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return Broker.Errorf("the broker closed the connection")
	}
	return Backend.Wrap(err)
}

// Report counts and logs the end of a connection. The ordinary ends are logged at debug level.
func Report(logger *slog.Logger, metrics *traffic.Metrics, principal string, client gateway.Client, err error, more ...any) {
	cause := Backend
	if known, ok := errors.AsType[*Error](err); ok {
		// A health check that connects and leaves is no failed handshake.
		if cause = known.Cause; cause == Handshake && errors.Is(known.err, io.EOF) {
			cause = Client
		}
	}
	metrics.Closed.WithLabelValues(string(cause)).Inc()
	level := slog.LevelWarn
	switch cause {
	case Client, Broker, Shutdown, Idle:
		level = slog.LevelDebug
	case Panic:
		level = slog.LevelError
	default:
	}
	logger.Log(context.Background(), level, "connection closed", append([]any{
		"cause", cause, "error", err.Error(), "principal", principal,
		"client", client.Address, "clientId", fmt.Sprintf("%.200s", client.ID), "listener", client.Listener,
	}, more...)...)
}
