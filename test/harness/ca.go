package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate is a certificate and its key, each in a PEM file that lasts as long as the suite.
type Certificate struct {
	CertFile, KeyFile string
	CertPEM, KeyPEM   string
	TLS               tls.Certificate
}

// CA is a certificate authority for tests. Others trust it through CertFile or Pool.
type CA struct{ Certificate }

// NewCA returns a new authority.
func NewCA(t testing.TB) *CA {
	t.Helper()
	return &CA{*issue(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: Unique("test-ca")},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})}
}

// Pool returns a pool that holds only this authority.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.TLS.Leaf)
	return pool
}

// Server issues a certificate for host names and addresses: by default localhost and 127.0.0.1.
func (ca *CA) Server(t testing.TB, hosts ...string) *Certificate {
	t.Helper()
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1"}
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: hosts[0]}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.Issue(t, template)
}

// Client issues a client certificate whose subject is CN=name.
func (ca *CA) Client(t testing.TB, name string) *Certificate {
	t.Helper()
	return ca.Issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
}

// Issue signs any certificate, such as an expired one. With no NotAfter it is valid for a day.
func (ca *CA) Issue(t testing.TB, template *x509.Certificate) *Certificate {
	t.Helper()
	return issue(t, ca, template)
}

func issue(t testing.TB, ca *CA, template *x509.Certificate) *Certificate {
	t.Helper()
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	}
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	parent, signer := template, any(key)
	if ca != nil {
		parent, signer = ca.TLS.Leaf, ca.TLS.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	Check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Check(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})

	dir, err := suiteDir("certificate")
	Check(t, err)
	c := &Certificate{
		CertFile: filepath.Join(dir, "cert.pem"), CertPEM: string(certPEM),
		KeyFile: filepath.Join(dir, "key.pem"), KeyPEM: string(keyPEM),
	}
	Check(t, errors.Join(os.WriteFile(c.CertFile, certPEM, 0o600), os.WriteFile(c.KeyFile, keyPEM, 0o600)))
	c.TLS, err = tls.X509KeyPair(certPEM, keyPEM)
	Check(t, err)
	return c
}
