package webhook_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/core/webhook"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/nodetest"
)

func TestBadSettingsAreRefusedAndNotQuoted(t *testing.T) {
	const url = "https://example.com/hidden"
	good := secret.Generate()
	for _, c := range []struct{ url, secrets, want string }{
		{"", good, "not an http or https URL"},
		{"example.com/hidden", good, "not an http or https URL"},
		{url, "", "needs a secret"},
		{url, "hidden", "not 24 to 64 bytes in base64"},
		{url, good + ",whsec_hidden00", "not 24 to 64 bytes in base64"},
	} {
		_, err := webhook.NewReceiver(c.url, c.secrets, nil)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q and %q gave %v", c.url, c.secrets, err)
		}
	}
}

func TestEitherSecretVerifiesAndASlowReceiverDelaysNoCheck(t *testing.T) {
	const keys = 20
	secrets := []string{secret.Generate(), "whsec_" + secret.Generate()}
	arrived, answer := make(chan string, keys), make(chan struct{})
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one fails to verify
		for _, s := range secrets {
			verifier, err := standardwebhooks.NewWebhook(s)
			if err == nil {
				err = verifier.Verify(body, r.Header)
			}
			if err != nil {
				t.Errorf("%s: %v", body, err)
			}
		}
		arrived <- r.Header.Get("Webhook-Id")
		<-answer
	}))
	t.Cleanup(receiver.Close)
	n := nodetest.StartConfig(t, node.Config{
		Policies: nodetest.Policies(t, "policies: {quota: {limits: [{calendar: year, limit: 100, notify: [1%]}]}}"),
		Webhook:  receiver.URL, WebhookSecret: strings.Join(secrets, ","),
	})
	check := func(key int) {
		if res, err := n.Check(t.Context(), api.Request{Policy: "quota", Key: fmt.Sprint(key)}); err != nil || !res.Allowed || res.Degraded {
			t.Errorf("key %d got %+v, %v", key, res, err)
		}
	}
	check(0)
	ids := map[string]bool{<-arrived: true}
	for key := range keys { // while the receiver has yet to answer
		check(key)
	}
	if events := n.Status().Events; events.Waiting != keys {
		t.Errorf("the checks outlasted a delivery: %+v", events)
	}
	close(answer)
	for range keys - 1 {
		ids[<-arrived] = true
	}
	if len(ids) != keys {
		t.Errorf("%d keys gave %d events", keys, len(ids))
	}
}
