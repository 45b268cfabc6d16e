package config

import (
	"encoding"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const maxSecretBytes = 64 << 10

func isScalar(value reflect.Value) bool {
	switch value.Addr().Interface().(type) {
	case *Secret, encoding.TextUnmarshaler:
		return true
	}
	kind := value.Kind()
	return kind != reflect.Struct && kind != reflect.Slice && kind != reflect.Map
}

// scalar reads a value by the type that it must have, not by how YAML would
// type it. So a quoted "${PORT}" is a number, and a version 4.10 keeps its zero.
func (d *decoder) scalar(node *yaml.Node, path keyPath, into reflect.Value, pathKind string) {
	if node.Kind != yaml.ScalarNode {
		d.fail(path, "expected a single value, found %s", describe(node))
		return
	}
	text, err := expand(node.Value, d.env)
	if err == nil && pathKind != "" {
		text, err = d.locate(text, pathKind)
	}
	if strings.HasSuffix(string(path.parent()), ".rules.maxMessageBytes") {
		// The vocabulary has no type for a size.
		into = into.Addr().Convert(reflect.TypeFor[*Bytes]()).Elem()
	}
	if err == nil {
		err = setScalar(into, text)
	}
	if err != nil {
		d.fail(path, "%v", err)
	}
}

func (d *decoder) locate(name, kind string) (string, error) {
	if name == "" {
		return "", errors.New("the path is empty")
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(d.dir, name)
	}
	if strings.Contains(name, "\n") || strings.Contains(name, "-----BEGIN") {
		return "", errors.New("expected the name of a file, not its contents")
	}
	if kind == "dir" {
		// Whoever uses a folder creates it, or says that it is missing.
		return name, nil
	}
	switch info, err := d.stat(name); {
	case err != nil:
		return name, fmt.Errorf("cannot read %q: %w", name, errors.Unwrap(err))
	case info.IsDir():
		return name, fmt.Errorf("%q is a folder, not a file", name)
	}
	return name, nil
}

// secret reads a value or {file: PATH}. No message quotes what the file says.
func (d *decoder) secret(node *yaml.Node, path keyPath) Secret {
	var value string
	if node.Kind == yaml.ScalarNode {
		d.scalar(node, path, reflect.ValueOf(&value).Elem(), "")
	} else if node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Value == "file" {
		var name string
		if d.decode(node.Content[1], path, reflect.ValueOf(&name).Elem(), "file"); d.isSpoiled(path) {
			return Secret{}
		}
		data, err := d.readFile(name, maxSecretBytes)
		if err != nil {
			d.fail(path, "%v", err)
		}
		d.spent += len(data) / 64
		value = strings.TrimRight(string(toUTF8(data)), "\r\n")
	} else {
		d.fail(path, "expected a value or {file: PATH}: quote a value that starts with a bracket")
	}
	if value == "" {
		d.fail(path, "the secret is empty")
	}
	return newSecret(value)
}

func setScalar(into reflect.Value, text string) (err error) {
	trimmed := strings.TrimSpace(text)
	switch target := into.Addr().Interface().(type) {
	case *time.Duration:
		*target, err = ParseDuration(text)
	case *Bytes:
		*(*int64)(target), err = ParseBytes(text)
	case *time.Time:
		if *target, err = time.Parse(time.RFC3339, strings.Replace(trimmed, " ", "T", 1)); err != nil {
			err = fmt.Errorf("%s is not a time with a zone, such as 2030-01-31T18:00:00Z", quote(text))
		}
	case *netip.Prefix:
		*target, err = parseNetwork(trimmed)
	case *slog.Level:
		if strings.ContainsAny(text, "+-") || target.UnmarshalText([]byte(trimmed)) != nil {
			err = fmt.Errorf("%s is not one of debug, info, warn, error", quote(text))
		}
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(text))
	default:
		err = setPlain(into, text)
	}
	return err
}

func setPlain(into reflect.Value, text string) error {
	word := strings.ToLower(strings.TrimSpace(text))
	switch {
	case into.Kind() == reflect.String:
		into.SetString(text)
	case into.Kind() == reflect.Bool:
		on := word == "true" || word == "yes" || word == "on"
		if !on && word != "false" && word != "no" && word != "off" {
			return fmt.Errorf("%s is not true or false", quote(text))
		}
		into.SetBool(on)
	case into.CanInt():
		n, err := strconv.ParseInt(strings.ReplaceAll(word, "_", ""), 10, into.Type().Bits())
		if errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%s is too large a number", quote(text))
		} else if err != nil {
			return fmt.Errorf("%s is not a whole number", quote(text))
		}
		into.SetInt(n)
	default:
		n, err := strconv.ParseFloat(word, 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return fmt.Errorf("%s is not a number", quote(text))
		}
		into.SetFloat(n)
	}
	return nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		address = address.Unmap()
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, fmt.Errorf("%s is not an IP address or a network such as 10.0.0.0/8", quote(text))
	}
	return network.Masked(), nil
}
