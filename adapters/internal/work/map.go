package work

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Map runs a job for each item, so many at a time, and returns the results in the items' order. The first error ends the rest.
func Map[Item, Result any](ctx context.Context, atOnce int, items []Item, job func(context.Context, Item) (Result, error)) ([]Result, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	results := make([]Result, len(items))
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = job(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}
