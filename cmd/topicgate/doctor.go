package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"topicgate/gateway"
	"topicgate/gateway/catalog/redisstore"
	"topicgate/gateway/config"
)

// doctorTimeout bounds the whole examination, whose parts run at once.
const doctorTimeout = 30 * time.Second

// diagnosis is what the doctor found of one part. With no error it works, though perhaps with warnings.
type diagnosis struct {
	summary  string
	warnings []gateway.Finding
	err      error
}

type examination struct {
	part string
	run  func(context.Context) diagnosis
}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor --config FILE",
		Short: "Reach each backend and Redis, and warn of what undermines governance",
		Long:  "Reach each backend and Redis, and warn of what undermines governance. It changes nothing, and a gateway may be running.\nIt exits with 1 if a part cannot be used.",
		Args:  takesNames(0, 0),
	}
	withConfig(cmd, func(cfg *config.Config, _ []string) error {
		prepared, err := prepare(cmd.Context(), cfg, newLogger(cmd.ErrOrStderr(), config.Log{Level: slog.LevelWarn, Format: config.LogText}))
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), doctorTimeout)
		defer cancel()
		parts := examinations(prepared)
		found := make([]diagnosis, len(parts))
		var examining sync.WaitGroup
		for i, part := range parts {
			examining.Go(func() { found[i] = part.run(ctx) })
		}
		examining.Wait()
		for i, d := range found {
			if d.err != nil {
				d.summary = "FAILED: " + d.err.Error()
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", parts[i].part, printable(d.summary))
			for _, warning := range d.warnings {
				fmt.Fprintf(cmd.OutOrStdout(), "  warning: %s (%s)\n", printable(warning.Message), warning.Rule)
			}
		}
		if slices.ContainsFunc(found, func(d diagnosis) bool { return d.err != nil }) {
			return errors.New("a part cannot be used")
		}
		return nil
	})
	return cmd
}

func examinations(p *prepared) []examination {
	parts := []examination{{"state", func(ctx context.Context) diagnosis { return examineState(ctx, p.config) }}}
	for _, instance := range p.instances {
		for i, listener := range instance.Listeners {
			parts = append(parts, examination{fmt.Sprintf("instance %s, listener %s", instance.Name, listener.Name), func(ctx context.Context) diagnosis {
				return examineListener(ctx, instance.Instance, listener, instance.listenerTLS[i])
			}})
		}
		for _, b := range instance.backends {
			parts = append(parts, examination{fmt.Sprintf("instance %s, backend %s", instance.Name, b.Name), func(ctx context.Context) diagnosis {
				return examineBackend(ctx, b, instance.Logins)
			}})
			for _, proxy := range b.Proxies {
				parts = append(parts, examination{fmt.Sprintf("instance %s, proxy %s", instance.Name, proxy), func(ctx context.Context) diagnosis {
					return examineProxy(ctx, proxy, b.tls)
				}})
			}
		}
	}
	return parts
}

func examineState(ctx context.Context, cfg *config.Config) diagnosis {
	if cfg.State.Redis.IsZero() {
		return diagnosis{summary: "embedded, for a single gateway"}
	}
	address, err := redisOptions(cfg)
	if err != nil {
		return diagnosis{err: err}
	}
	client := address.NewClient()
	defer client.Close()
	store, found := redisstore.New(client), diagnosis{summary: "Redis answers"}
	if _, _, found.err = store.Changes(ctx, math.MaxInt64); found.err != nil {
		return found
	}
	risks, err := store.Risks(ctx)
	if err != nil {
		risks = []string{"cannot tell whether Redis keeps the state on disk: " + err.Error()}
	}
	for _, risk := range risks {
		found.warnings = append(found.warnings, gateway.Finding{Rule: "redis-durability", Message: risk})
	}
	return found
}

func examineBackend(ctx context.Context, b backend, logins gateway.Logins) diagnosis {
	if b.Managed {
		return diagnosis{summary: "managed, so it runs only with the gateway"}
	}
	brokers, release, err := openBrokers(b, logins)
	if err != nil {
		return diagnosis{err: err}
	}
	defer release()
	info, err := brokers.Probe(ctx)
	found := diagnosis{summary: b.Protocol + " answers", err: err}
	if info.Brokers > 0 {
		found.summary += fmt.Sprintf(", brokers: %d", info.Brokers)
	}
	if examiner, ok := brokers.(interface {
		Examine(context.Context) ([]gateway.Finding, error)
	}); ok && (err == nil || errors.Is(err, gateway.ErrRejected)) { // a refusal has its reason among the findings
		found.warnings, err = examiner.Examine(ctx)
		found.err = cmp.Or(found.err, err)
	}
	return found
}

func examineProxy(ctx context.Context, address string, secured *tls.Config) diagnosis {
	dial := new(net.Dialer).DialContext
	if secured != nil {
		dial = (&tls.Dialer{Config: secured}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	return diagnosis{summary: "it takes connections", err: err}
}

func openBrokers(b backend, logins gateway.Logins) (brokers gateway.Backend, release func(), _ error) {
	if b.Protocol == config.ProtocolKafka {
		return kafkaBackend(b).Open(logins)
	}
	sink, _, err := openNativeSink(b, false)
	if err != nil {
		return nil, nil, err
	}
	return sink.Backend(), sink.Close, nil
}
