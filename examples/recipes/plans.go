package recipes

import (
	"context"
	"net/http"
	"time"

	"github.com/weir/weir/client"
	"github.com/weir/weir/middleware"
)

// Plans limits an API by its customers' plans. It goes behind authentication, and
// needs only the customer's id: the cluster knows the plan.
func Plans(weir *client.Client, customer func(*http.Request) string, api http.Handler) http.Handler {
	// A request's checks are one atomic batch, so a denied one spends no quota.
	limited := func(cost int64, policies ...string) http.Handler {
		return middleware.ByChecks(weir, func(r *http.Request) []client.Request {
			checks := []client.Request{{Policy: "quota", Key: customer(r), Cost: cost}}
			for _, policy := range policies {
				checks = append(checks, client.Request{Policy: policy, Key: customer(r)})
			}
			return checks
		}).Handler(api)
	}
	mux := http.NewServeMux()
	mux.Handle("/", limited(1, "rate"))
	mux.Handle("POST /export", limited(10, "rate", "export"))
	return mux
}

// ChangePlan is for the billing system's webhook. A plan is a tier of the policies,
// or "" for the free one. On an error, have the webhook sent again.
func ChangePlan(ctx context.Context, admin *client.Client, customer, plan string) error {
	return admin.Assign(ctx,
		client.Assignment{Policy: "quota", Key: customer, Tier: plan},
		client.Assignment{Policy: "rate", Key: customer, Tier: plan},
		client.Assignment{Policy: "export", Key: customer, Tier: plan})
}

// TopUp adds to this month's quota, once for each invoice however often it is called.
func TopUp(ctx context.Context, admin *client.Client, customer, invoice string, amount int64) error {
	_, err := admin.Grant(ctx, client.Request{Policy: "quota", Key: customer, Amount: amount, ID: invoice})
	return err
}

// Standing is what a customer sees of their quota.
type Standing struct {
	Used, Limit int64
	// Renews is zero while nothing is used.
	Renews time.Time
	// Exact is false while the cluster may lack usage, or is out of reach.
	Exact bool
}

// MyUsage charges nothing, and needs no admin token.
func MyUsage(ctx context.Context, weir *client.Client, customer string) (Standing, error) {
	res, err := weir.Peek(ctx, client.Request{Policy: "quota", Key: customer})
	s := Standing{Used: res.Used, Limit: res.Limit, Exact: !res.Degraded}
	if res.Used > 0 {
		s.Renews = res.At.Add(res.ResetAfter)
	}
	return s, err
}

// MonthEnd returns what each customer used in the month that ended last. It returns
// nothing unless that is all, so no bill is made from a part.
func MonthEnd(ctx context.Context, admin *client.Client) (map[string]int64, error) {
	used := make(map[string]int64)
	for row, err := range admin.Usage(ctx, "quota", client.Previous) {
		if err != nil {
			return nil, err
		}
		used[row.Key] = row.Used
	}
	return used, nil
}
