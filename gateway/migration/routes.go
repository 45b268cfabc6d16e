package migration

import (
	"reflect"
	"slices"
	"sync/atomic"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// fill derives the routes from the instance's migrations.
func (r *Router) fill(t *table, v *catalog.View) {
	instance, backends := r.options.Instance, r.options.Backends
	lapsed := new(atomic.Bool)
	routes := &gateway.Routes{
		Revision: v.RouteRevision(instance), Home: backends[0], Leased: func() bool { return r.leased() && !lapsed.Load() },
		Topics: map[string]gateway.Route{}, Groups: map[string]gateway.Route{}, Transactions: map[string]gateway.Route{},
	}
	t.routes, t.lapsed, t.shadowed = routes, lapsed, map[string]string{}
	for _, m := range v.Migrations(instance) {
		open := m.Stage != gateway.StageFinished
		// What a finished migration left on a backend that has since been retired starts afresh at home.
		retired := func(backend string) bool { return !open && !slices.Contains(backends, backend) }
		for _, name := range m.Topics {
			_, exists := v.Topic(instance, name)
			route := topicRoute(m, name)
			if retired(m.Backend) && !exists || !open && route.Moves == 0 {
				continue
			}
			if routes.Topics[name] = route; route.Shadowed {
				t.shadowed[name] = m.ID
			}
		}
		place := func(into map[string]gateway.Route, homes map[string]string) {
			for name, home := range homes {
				if open || home != routes.Home && !retired(home) {
					// A handover changes nothing on the backend that it leaves, so only those on the other wait for its undoing.
					held := m.Stage == gateway.StageHandover || !m.Stage.Known() || m.Stage == gateway.StageAborting && home != m.Backend
					into[name] = gateway.Route{Backend: home, Open: open, Fenced: held}
				}
			}
		}
		place(routes.Groups, m.GroupHomes)
		place(routes.Transactions, m.TransactionHomes)
	}
	routes.Plain = len(backends) == 1 && len(routes.Topics)+len(routes.Groups)+len(routes.Transactions) == 0
}

func topicRoute(m catalog.Migration, name string) gateway.Route {
	state, open := m.States[name], m.Stage != gateway.StageFinished
	route := gateway.Route{
		Backend: m.Backend, Previous: other(m), Open: open, Fenced: holdsWrites(m),
		Moves: state.Moves, SwitchedAt: m.SwitchedAt, LeftEnd: state.LeftEnd, PublicID: state.PublicID, IDs: state.IDs,
		Shadowed: open && m.Shadow && m.Backend == m.From && m.Stage != gateway.StageProvisioning,
	}
	for _, reader := range m.Behind {
		if reader.Topic == name {
			if route.Behind == nil {
				route.Behind = map[string]bool{}
			}
			route.Behind[reader.Group] = true
		}
	}
	return route
}

// other returns the backend of a migration that does not take its writes.
func other(m catalog.Migration) string {
	if m.Backend == m.From {
		return m.To
	}
	return m.From
}

// sameRoutes looks past the revision, which a restored backup can repeat.
func sameRoutes(a, b *gateway.Routes) bool {
	return a.Revision == b.Revision && reflect.DeepEqual(a.Topics, b.Topics) &&
		reflect.DeepEqual(a.Groups, b.Groups) && reflect.DeepEqual(a.Transactions, b.Transactions)
}
