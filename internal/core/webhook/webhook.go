// Package webhook posts threshold events, as the Standard Webhooks specification
// says. It keeps no queue: events wait in the store, with their keys.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/core/account"
)

const (
	// timeout is the least that the specification recommends.
	timeout = 15 * time.Second
	// The specification's bounds on a secret.
	minSecretBytes, maxSecretBytes = 24, 64
)

// Event is one of a key's events.
type Event struct {
	Policy, Key string
	account.Event
}

// ID is the same on every node, and for every try.
func (e *Event) ID() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d", e.Policy, e.Key, e.Limit, e.Percent, e.End))
	return fmt.Sprintf("evt_%x", sum[:16])
}

func (e *Event) payload() []byte {
	type data struct {
		Policy      string    `json:"policy"`
		Key         string    `json:"key"`
		LimitName   string    `json:"limit_name"`
		Percent     int64     `json:"percent"`
		Used        int64     `json:"used"`
		Limit       int64     `json:"limit"`
		WindowStart time.Time `json:"window_start"`
		WindowEnd   time.Time `json:"window_end"`
	}
	utc := func(wall int64) time.Time { return time.Unix(0, wall).UTC() }
	body, _ := json.Marshal(struct { // its types always encode
		Type      string    `json:"type"`
		Timestamp time.Time `json:"timestamp"`
		Data      data      `json:"data"`
	}{"threshold.reached", utc(e.At), data{e.Policy, e.Key, e.Limit, e.Percent, e.Used, e.Capacity, utc(e.Start), utc(e.End)}})
	return body
}

// Receiver is where events go.
type Receiver struct {
	url     string
	secrets [][]byte
	client  *http.Client
}

// NewReceiver checks a URL and a comma-separated list of secrets, each of which
// signs every event. With neither it returns nil. Its errors quote neither.
func NewReceiver(address, secrets string, dial func(ctx context.Context, addr string) (net.Conn, error)) (*Receiver, error) {
	list := strings.Fields(strings.ReplaceAll(secrets, ",", " "))
	switch u, err := url.Parse(address); {
	case address == "" && len(list) == 0:
		return nil, nil
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return nil, errors.New("the webhook is not an http or https URL; give one with --webhook, such as https://example.com/weir")
	case len(list) == 0:
		return nil, errors.New("the webhook needs a secret to sign its events: make one with `weir keygen`, and give it with --webhook-secret")
	}
	r := &Receiver{url: address, client: &http.Client{
		Timeout: timeout,
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: workers, IdleConnTimeout: time.Minute,
			DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) { return dial(ctx, addr) },
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, text := range list {
		secret, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(text, "whsec_"))
		if err != nil || len(secret) < minSecretBytes || len(secret) > maxSecretBytes {
			return nil, fmt.Errorf("the webhook's secret is not %d to %d bytes in base64; make one with `weir keygen`", minSecretBytes, maxSecretBytes)
		}
		r.secrets = append(r.secrets, secret)
	}
	return r, nil
}

// post makes one try, which succeeds with any 2xx status.
func (r *Receiver) post(ctx context.Context, e *Event, now time.Time) error {
	id, sent, body := e.ID(), strconv.FormatInt(now.Unix(), 10), e.payload()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	var signatures []string
	for _, secret := range r.secrets {
		mac := hmac.New(sha256.New, secret)
		fmt.Fprintf(mac, "%s.%s.%s", id, sent, body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Webhook-Id", id)
	req.Header.Set("Webhook-Timestamp", sent)
	req.Header.Set("Webhook-Signature", strings.Join(signatures, " "))
	res, err := r.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the URL, which may hold a token
	} else if err != nil {
		return err
	}
	defer res.Body.Close()
	_, _ = io.CopyN(io.Discard, res.Body, 64<<10) // only so that the connection can be used again
	if res.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", res.StatusCode)
	}
	return nil
}
