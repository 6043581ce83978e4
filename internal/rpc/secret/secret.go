// Package secret turns a cluster's shared secret into the keys that encrypt and
// authenticate its gossip and its peer connections.
//
// A node uses the first of its secrets and accepts all of them. So a secret is
// replaced without downtime in three steps, each finished on every node before
// the next begins: "old,new", then "new,old", then "new".
package secret

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/memberlist"
)

const (
	minLength  = 16
	maxSecrets = 8 // a packet from a stranger is tried against each
	keyLength  = 32
	remedy     = "make one with `weir keygen` and give it to every node"
)

// Generate returns a new random secret. It is hexadecimal, so it needs no
// quoting and never starts like a flag.
func Generate() string {
	b := make([]byte, keyLength)
	_, _ = rand.Read(b) // never fails
	return hex.EncodeToString(b)
}

// Keys are the keys derived from a list of secrets, which they do not retain.
// They are safe for concurrent use. A nil *Keys means no secret: plain traffic.
type Keys struct {
	keyring *memberlist.Keyring

	mu    sync.Mutex
	certs []*tls.Certificate // one per secret; replaced, never modified
}

// Parse derives keys from one or more secrets, separated by commas or white
// space. Errors never quote the text.
func Parse(text string) (*Keys, error) {
	k := &Keys{keyring: new(memberlist.Keyring)}
	if err := k.Set(text); err != nil {
		return nil, err
	}
	return k, nil
}

// Set replaces the secrets, for all gossip and for new peer connections; those
// that are open stay open. If the text is bad, the old secrets stay in force.
func (k *Keys) Set(text string) error {
	if k == nil {
		return errors.New("this node was started without a secret: restart it to give it one")
	}
	secrets, err := split(text)
	if err != nil {
		return err
	}
	gossip := make([][]byte, len(secrets))
	certs := make([]*tls.Certificate, len(secrets))
	for i, s := range secrets {
		if gossip[i], certs[i], err = derive(s); err != nil {
			return fmt.Errorf("derive keys from the secret: %w", err)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.certs = certs
	return install(k.keyring, gossip)
}

// Keyring returns the gossip keys, which follow Set.
func (k *Keys) Keyring() *memberlist.Keyring {
	if k == nil {
		return nil
	}
	return k.keyring
}

// split returns the distinct secrets in text, in order.
func split(text string) ([]string, error) {
	const byteOrderMark = '\uFEFF'
	fields := strings.FieldsFunc(text, func(r rune) bool {
		return r == ',' || r == byteOrderMark || unicode.IsSpace(r)
	})
	switch {
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return nil, errors.New("the secret is not UTF-8 text: save it as UTF-8, or " + remedy)
	case len(fields) == 0:
		return nil, errors.New("the secret is empty: " + remedy)
	}
	var secrets []string
	for i, s := range fields {
		if len(s) < minLength {
			return nil, fmt.Errorf("secret %d of %d is shorter than %d bytes (commas and spaces separate secrets): %s",
				i+1, len(fields), minLength, remedy)
		}
		if !slices.Contains(secrets, s) {
			secrets = append(secrets, s)
		}
		if len(secrets) > maxSecrets {
			return nil, fmt.Errorf("there are more than %d secrets: drop those that no node uses any longer", maxSecrets)
		}
	}
	return secrets, nil
}

// derive makes one key per purpose. Nodes of different releases must agree on the labels.
func derive(secret string) (gossip []byte, cert *tls.Certificate, err error) {
	gossip, err = hkdf.Key(sha256.New, []byte(secret), nil, "weir gossip v1", keyLength)
	if err != nil {
		return nil, nil, err
	}
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, "weir peer v1", keyLength)
	if err != nil {
		return nil, nil, err
	}
	cert, err = selfSigned(seed)
	return gossip, cert, err
}

// install makes a keyring that is in use hold just these distinct keys, and encrypt with the first.
func install(ring *memberlist.Keyring, keys [][]byte) error {
	var err error
	for _, key := range keys {
		err = errors.Join(err, ring.AddKey(key))
	}
	if len(ring.GetKeys()) == len(keys) {
		return errors.Join(err, ring.UseKey(keys[0]))
	}
	// RemoveKey shifts the slice that decryption is reading, a data race unless
	// the key is the last. So bring the keys that stay to the front, and remove
	// the rest from the back.
	for _, key := range slices.Backward(keys) {
		err = errors.Join(err, ring.UseKey(key))
	}
	for _, key := range slices.Backward(ring.GetKeys()[len(keys):]) {
		err = errors.Join(err, ring.RemoveKey(key))
	}
	return err
}
