package catalog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"topicgate/internal/wait"
)

const (
	// maxSends bounds how often one commit is sent to a store that neither takes nor refuses it.
	maxSends   = 3
	minBackoff = 250 * time.Microsecond
	maxBackoff = 16 * time.Millisecond
)

// Update runs fn on the current state and commits what it wrote. When another
// replica commits first, fn runs again, so it must have no other effects, and
// must not call Update or Sync. Update returns fn's error unchanged, or one
// that wraps ErrUnavailable, ErrFrozen or ErrInvalid.
func (c *Catalog) Update(ctx context.Context, fn func(*Tx) error) error {
	answered, err := c.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer c.endTurn()
	// A queue of callers shares one failure, rather than each waiting out its own.
	if err := c.Health(); answered && err != nil {
		return err
	}
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		if _, err := c.catchUp(ctx); err != nil {
			return err
		}
		tx := newTx(c.head.ID, c.view.base)
		if err := fn(tx); err != nil {
			return err
		}
		changes, edits, err := tx.result()
		if err != nil || len(changes) == 0 {
			return err
		}
		if won, err := c.commit(ctx, changes, edits); won || err != nil {
			return err
		}
		if !wait.Sleep(ctx, mathrand.N(backoff)) {
			return unavailable(fmt.Errorf("other replicas kept committing first: %w", ctx.Err()))
		}
	}
}

// commit reports whether the changes became the next generation. With false and
// no error it is certain that they did not, and never will.
func (c *Catalog) commit(ctx context.Context, changes []Change, edits []edit) (bool, error) {
	base := c.head
	commit := Commit{Parent: base.Token, Token: rand.Text(), Changes: changes}
	for sends := 1; ; sends++ {
		sendCtx, cancel := context.WithTimeout(ctx, callTimeout)
		sendErr := c.store.Commit(sendCtx, commit)
		cancel()
		if sendErr == nil {
			c.apply(base.After(commit), edits)
			return true, nil
		}
		// Even a conflict may be with this very commit, if the store's client
		// lost the reply and sent it again. Only the log can tell.
		successor, err := c.catchUp(ctx)
		switch {
		case err != nil:
			return false, err
		case successor != "":
			return successor == commit.Token, nil
		case c.head != base:
			return false, unavailable(errors.New("the state was reloaded during the commit, whose outcome is unknown"))
		case sends == maxSends:
			return false, unavailable(fmt.Errorf("commit: %w", sendErr))
		}
	}
}
