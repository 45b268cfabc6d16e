package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"topicgate/gateway/admin/api"
	"topicgate/gateway/admin/client"
)

const defaultServer = "http://127.0.0.1:8090"

// remote is a management command's way to a running gateway, and to the user.
type remote struct {
	*client.Client
	printer
	cmd *cobra.Command
}

// withRemoteFlags gives a group of commands the flags that connect reads.
func withRemoteFlags(group *cobra.Command) *cobra.Command {
	flags := group.PersistentFlags()
	flags.String("server", "", "`URL` of the admin API (default $TOPICGATE_SERVER, or "+defaultServer+")")
	flags.String("login", "", "log in as this `user`, with $TOPICGATE_PASSWORD (default $TOPICGATE_LOGIN); or set $TOPICGATE_TOKEN")
	flags.String("ca", "", "PEM `file` with the CA of an https server")
	flags.StringP("output", "o", "table", "`format` of the output: table or json")
	return group
}

func withInstanceFlag(group *cobra.Command) *cobra.Command {
	group.PersistentFlags().String("instance", "", "`name` of the instance; not needed when there is only one")
	return group
}

// remotely makes a cobra action of one that needs the admin API.
func remotely(action func(ctx context.Context, r *remote, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		r, err := connect(cmd)
		if err != nil {
			return err
		}
		defer r.Close()
		return explain(action(cmd.Context(), r, args))
	}
}

func connect(cmd *cobra.Command) (*remote, error) {
	flag := func(name string) string { return cmd.Flag(name).Value.String() }
	p, err := newPrinter(cmd)
	if err != nil {
		return nil, err
	}
	// An unset shell variable must not send a command to another gateway or instance.
	for _, name := range []string{"server", "login", "instance"} {
		if cmd.Flags().Changed(name) && flag(name) == "" {
			return nil, fmt.Errorf("--%s is empty", name)
		}
	}
	r := &remote{cmd: cmd, printer: p}
	options := client.Options{
		Server:   cmp.Or(flag("server"), os.Getenv("TOPICGATE_SERVER"), defaultServer),
		User:     cmp.Or(flag("login"), os.Getenv("TOPICGATE_LOGIN")),
		Password: os.Getenv("TOPICGATE_PASSWORD"),
	}
	if !cmd.Flags().Changed("login") {
		options.Token = strings.TrimSpace(os.Getenv("TOPICGATE_TOKEN"))
	}
	switch {
	case options.User != "" && options.Token != "":
		return nil, errors.New("both TOPICGATE_LOGIN and TOPICGATE_TOKEN are set: unset one")
	case options.User != "" && options.Password == "":
		return nil, fmt.Errorf("set TOPICGATE_PASSWORD to the password of %q", options.User)
	}
	scheme := "http://"
	if file := flag("ca"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
		scheme, options.RootCAs = "https://", x509.NewCertPool()
		if !options.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca: %s holds no PEM certificate", file)
		}
	}
	if !strings.Contains(options.Server, "://") {
		options.Server = scheme + options.Server
	}
	if r.Client, err = client.New(options); err != nil {
		return nil, err
	}
	if (options.User != "" || options.Token != "") && travelsInClear(options.Server) {
		r.warn("the credentials cross the network unencrypted: use an https:// server")
	}
	return r, nil
}

func travelsInClear(server string) bool {
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return !ip.IsLoopback() && u.Hostname() != "localhost"
}

// instance returns the name that --instance gives, or that of the gateway's only instance.
func (r *remote) instance(ctx context.Context) (string, error) {
	if name := r.cmd.Flag("instance").Value.String(); name != "" {
		return name, nil
	}
	instances, err := r.ListInstances(ctx)
	if err != nil {
		return "", err
	}
	var names []string
	for _, instance := range instances {
		names = append(names, printable(instance.Name))
	}
	switch len(names) {
	case 0:
		return "", errors.New("name the instance with --instance: this login may not list any")
	case 1:
		return instances[0].Name, nil
	default:
		return "", fmt.Errorf("name the instance with --instance: one of %s", strings.Join(names, ", "))
	}
}

// explain adds what to do about an error.
func explain(err error) error {
	if errors.Is(err, client.ErrUnreachable) {
		return fmt.Errorf("%w\nStart one with 'topicgate serve', or name its admin address with --server or TOPICGATE_SERVER", err)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w\nIf a private CA signed the server's certificate, give it with --ca", err)
	}
	problem, refused := errors.AsType[*api.Problem](err)
	if !refused {
		return err
	}
	message := printable(problem.Error())
	if last := problem.LastRefusal; last != nil {
		message += "\n" + printable(fmt.Sprintf("Its creation by %s was refused at %s: %s (cause %s, rule %s)",
			last.Principal, formatTime(last.Time), last.Message, last.Cause, last.Rule))
	}
	if problem.Status == http.StatusUnauthorized {
		message += "\nLog in with --login NAME and TOPICGATE_PASSWORD, or with TOPICGATE_TOKEN"
	}
	return errors.New(message)
}
