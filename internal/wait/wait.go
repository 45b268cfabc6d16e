// Package wait pauses work that a context may end.
package wait

import (
	"context"
	"time"
)

// Sleep reports whether the pause passed before ctx ended.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
