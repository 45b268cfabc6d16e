package auth

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"topicgate/internal/files"
)

const (
	maxDocumentBytes = 1 << 20
	maxKeys          = 100
	minSecretBytes   = 32
	minRSABits       = 2048
	maxRSABits       = 8192
)

var (
	secretAlgorithms = []jose.SignatureAlgorithm{jose.HS256, jose.HS384, jose.HS512}
	publicAlgorithms = []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
		jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	}
	allAlgorithms = slices.Concat(secretAlgorithms, publicAlgorithms)
)

type keySet []jose.JSONWebKey

// verify returns the payload if one of the keys signed it. Keys that the
// token itself carries or points to are never used.
func (s keySet) verify(token *jose.JSONWebSignature) ([]byte, error) {
	header := token.Signatures[0].Header
	tried := false
	for _, key := range s {
		if key.KeyID != "" && header.KeyID != "" && key.KeyID != header.KeyID ||
			key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		tried = true
		if payload, err := token.Verify(key.Key); err == nil {
			return payload, nil
		}
	}
	if !tried {
		return nil, fmt.Errorf("no %s key has the id %q", header.Algorithm, header.KeyID)
	}
	return nil, errors.New("the token's signature is wrong")
}

// checkPublicKey keeps secrets out of key sets, where anyone could read them and sign.
func checkPublicKey(key any) error {
	switch key := key.(type) {
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return fmt.Errorf("an RSA key has %d to %d bits, not %d", minRSABits, maxRSABits, bits)
		}
		return nil
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return nil
	default:
		return errors.New("not an RSA, ECDSA or Ed25519 public key")
	}
}

// parseJWKS skips the keys that it cannot use, as RFC 7517 asks.
func parseJWKS(data []byte) (keySet, error) {
	var document struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.Unmarshal(data, &document); err != nil {
		return nil, fmt.Errorf("parse JWKS: %w", err)
	}
	if len(document.Keys) > maxKeys {
		return nil, fmt.Errorf("more than %d keys", maxKeys)
	}
	var keys keySet
	skipped := errors.New("it lists none")
	for _, raw := range document.Keys {
		var key jose.JSONWebKey
		if err := key.UnmarshalJSON(raw); err != nil {
			skipped = err
		} else if err := checkPublicKey(key.Key); err != nil {
			skipped = err
		} else if key.Use == "" || key.Use == "sig" {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("no usable signing key: %w", skipped)
	}
	return keys, nil
}

// parseKeyFile reads a JWKS, or PEM public keys and certificates.
func parseKeyFile(data []byte) (keySet, error) {
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return parseJWKS(data)
	}
	var keys keySet
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		key, err := parsePEMKey(block)
		if err == nil {
			err = checkPublicKey(key)
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, jose.JSONWebKey{Key: key})
	}
	if len(keys) == 0 {
		return nil, errors.New("neither PEM nor JWKS")
	}
	return keys, nil
}

func parsePEMKey(block *pem.Block) (any, error) {
	switch block.Type {
	case "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	case "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return certificate.PublicKey, nil
	default:
		return nil, fmt.Errorf("found %q where a public key or certificate belongs", block.Type)
	}
}

func loadKeyFiles(paths []string) (keySet, error) {
	var all keySet
	for _, path := range paths {
		data, err := files.Read(path, maxDocumentBytes)
		if err != nil {
			return nil, fmt.Errorf("read key file: %w", err)
		}
		keys, err := parseKeyFile(data)
		if err != nil {
			return nil, fmt.Errorf("parse key file %s: %w", path, err)
		}
		all = append(all, keys...)
	}
	if len(all) > maxKeys {
		return nil, fmt.Errorf("more than %d keys", maxKeys)
	}
	return all, nil
}
