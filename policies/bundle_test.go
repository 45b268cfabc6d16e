package policies

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/bundle"

	"topicgate/gateway"
)

const fromData = customHeader + `deny contains {"rule": data.settings.rule, "message": "no"}`

func archiveOf(t testing.TB, files map[string]string) []byte {
	t.Helper()
	var archive bytes.Buffer
	packed, err := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	must(t, err)
	entries := tar.NewWriter(packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(t, entries.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name])), Mode: 0o600}))
		_, err := io.WriteString(entries, files[name])
		must(t, err)
	}
	must(t, entries.Close())
	must(t, packed.Close())
	return archive.Bytes()
}

func filesOf(t *testing.T, archive []byte) map[string]string {
	t.Helper()
	unpacked, err := gzip.NewReader(bytes.NewReader(archive))
	must(t, err)
	files, entries := map[string]string{}, tar.NewReader(unpacked)
	for header, err := entries.Next(); err == nil; header, err = entries.Next() {
		text, err := io.ReadAll(entries)
		must(t, err)
		files[header.Name] = string(text)
	}
	return files
}

// ruleBundle denies everything, by a rule that has the revision for its name.
func ruleBundle(t testing.TB, revision string) []byte {
	return archiveOf(t, map[string]string{
		"/.manifest": `{"revision": "` + revision + `"}`, "/a.rego": fromData, "/settings/data.yaml": "rule: " + revision,
		"/a_test.rego": "package topicgate.custom\n\ndeny contains \"from a test\"",
	})
}

func withBundle(ctx context.Context, content *Bundle) (*Engine, error) {
	options := orders("")
	options.Bundle = content
	return New(ctx, options)
}

// sign does what `opa build --signing-key` does.
func sign(t *testing.T, archive []byte) (signed []byte, signer *Signer) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	must(t, err)
	content, err := bundle.NewReader(bytes.NewReader(archive)).Read()
	must(t, err)
	must(t, content.GenerateSignature(bundle.NewSigningConfig(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), "ES256", ""), "any", false))
	var out bytes.Buffer
	must(t, bundle.NewWriter(&out).DisableFormat(true).Write(content))
	return out.Bytes(), &Signer{PublicKey: string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})), Algorithm: "ES256"}
}

func TestABundleAddsToTheFolder(t *testing.T) {
	content, err := readBundle(ruleBundle(t, "v7"), nil)
	must(t, err)
	options := orders(writeFolder(t, map[string]string{"a.rego": customHeader + `deny contains {"rule": "local", "message": "no"}`}))
	options.Bundle = content
	decision := decide(t, newEngine(t, options), request(gateway.OpWrite, "payments"))
	if wantRules(t, decision.Denials, "local", "v7"); decision.Revision != "v7" {
		t.Errorf("got revision %q", decision.Revision)
	}
}

func TestOnlyWhatTheKeySignedIsTaken(t *testing.T) {
	plain := ruleBundle(t, "v1")
	signed, signer := sign(t, plain)
	must(t, signer.check())
	_, err := readBundle(signed, signer)
	must(t, err)

	changed := func(change func(files map[string]string)) []byte {
		files := filesOf(t, signed)
		change(files)
		return archiveOf(t, files)
	}
	byAnother, _ := sign(t, plain)
	for want, archive := range map[string][]byte{
		"missing .signatures.json":       plain,
		"failed to verify JWT signature": byAnother,
		"a.rego: digest mismatch":        changed(func(files map[string]string) { files["/a.rego"] = customHeader }),
		"data.json: digest mismatch":     changed(func(files map[string]string) { files["/data.json"] = "{}" }),
		"not included in bundle":         changed(func(files map[string]string) { files["/b.rego"] = customHeader + `grant contains "all"` }),
		"not found in the target bundle": changed(func(files map[string]string) { delete(files, "/a.rego") }),
		"delta":                          archiveOf(t, map[string]string{"/patch.json": `{"data": [{"op": "remove", "path": "/settings"}]}`}),
	} {
		_, err := readBundle(archive, signer)
		wantError(t, err, want)
	}
	_, err = readBundle(signed, nil)
	wantError(t, err, "verification key not provided")
	_, err = readBundle(signed, &Signer{PublicKey: signer.PublicKey, Algorithm: "ES256", Scope: "production"})
	wantError(t, err, "scope")
	wantError(t, (&Signer{PublicKey: "secret"}).check(), "not PEM")
}

func TestBadBundlesAreRefused(t *testing.T) {
	t.Parallel()
	good := ruleBundle(t, "v1")
	for want, archive := range map[string][]byte{
		"not a gzipped tar":           []byte("<html>Log in</html>"),
		"unexpected EOF":              good[:len(good)-6],
		"neither Rego nor data":       archiveOf(t, map[string]string{"README.md": "hello"}),
		"a.rego is larger than 1 MiB": archiveOf(t, map[string]string{"a.rego": customHeader + strings.Repeat("#", maxRegoBytes)}),
		"unpacks to more than 64 MiB": archiveOf(t, map[string]string{"a.rego": fromData, "zeros": string(make([]byte, maxTotalBytes))}),
		"is there twice":              archiveOf(t, map[string]string{"a.rego": fromData, "./a.rego": customHeader}),
		"rego_parse_error":            archiveOf(t, map[string]string{"a.rego": "package"}),
		"reserved for the built-in":   archiveOf(t, map[string]string{"a.rego": "package topicgate.acl"}),
		"data.topicgate is built in":  archiveOf(t, map[string]string{"topicgate/rules/data.json": `{"a": 1}`}),
		"undefined function http.sen": archiveOf(t, map[string]string{"a.rego": customHeader + `deny contains "no" if http.send({})`}),
	} {
		content, err := readBundle(archive, nil)
		if err == nil {
			_, err = withBundle(t.Context(), content)
		}
		wantError(t, err, want)
	}
}

func FuzzReadBundle(f *testing.F) {
	f.Add("/a.rego", fromData)
	f.Add("x/data.yaml", "a: [1]")
	f.Add(".manifest", `{"roots": ["a"]}`)
	f.Fuzz(func(t *testing.T, name, text string) {
		if name == "" || strings.ContainsRune(name, 0) || strings.HasSuffix(name, "/") {
			t.Skip()
		}
		if content, err := readBundle(archiveOf(t, map[string]string{name: text}), nil); err == nil && len(content.files) != 1 {
			t.Errorf("one file became %d", len(content.files))
		}
	})
}

// FuzzArchive varies the tar inside the gzip, whose checksum would stop nearly any other change.
func FuzzArchive(f *testing.F) {
	unpacked, err := gzip.NewReader(bytes.NewReader(archiveOf(f, map[string]string{"a.rego": fromData, "x/data.yaml": "a: [1]"})))
	if err != nil {
		f.Fatal(err)
	}
	seed, _ := io.ReadAll(unpacked)
	f.Add(seed)
	packer, _ := gzip.NewWriterLevel(nil, gzip.NoCompression)
	f.Fuzz(func(t *testing.T, entries []byte) {
		var archive bytes.Buffer
		packer.Reset(&archive)
		_, _ = packer.Write(entries)
		_ = packer.Close() // a buffer takes anything
		if content, err := readBundle(archive.Bytes(), nil); err == nil && (len(content.files) == 0 || len(content.files) > maxFiles) {
			t.Errorf("the bundle has %d files", len(content.files))
		}
	})
}
