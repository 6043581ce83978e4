package httpapi

import (
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
)

// requestBody is the body of an operation. The node validates it; this file
// checks only what an api.Request can no longer tell, such as an empty list
// from none.
type requestBody struct {
	Policy   string           `json:"policy"`
	Key      string           `json:"key"`
	Cost     *int64           `json:"cost"`
	Tier     string           `json:"tier"`
	Limits   limitList        `json:"limits"`
	StartsOn int              `json:"starts_on"`
	At       *time.Time       `json:"at"`
	Name     string           `json:"name"`
	ID       *string          `json:"id"`
	Amount   int64            `json:"amount"`
	Costs    map[string]int64 `json:"costs"`
	Reserve  bool             `json:"reserve"`
	Ticket   string           `json:"ticket"`
	Wait     string           `json:"wait"`
}

type batchRequest struct {
	Checks  checkList `json:"checks"`
	Atomic  bool      `json:"atomic"`
	ID      *string   `json:"id"`
	Reserve bool      `json:"reserve"`
}

func parseRequest(data []byte, op algo.Op) (api.Request, error) {
	var in requestBody
	if err := decode(data, &in); err != nil {
		return api.Request{}, err
	}
	return in.convert(op)
}

func parseBatch(data []byte) (reqs []api.Request, atomic bool, err error) {
	var in batchRequest
	if err := decode(data, &in); err != nil {
		return nil, false, err
	}
	reqs = make([]api.Request, len(in.Checks))
	for i := range in.Checks {
		if reqs[i], err = in.Checks[i].convert(algo.Check); err != nil {
			return nil, false, fmt.Errorf("checks[%d].%w", i, err)
		}
	}
	id, err := idOf(in.ID)
	request.ShareID(reqs, id)
	request.ShareReserve(reqs, in.Reserve)
	return reqs, in.Atomic, err
}

func (in *requestBody) convert(op algo.Op) (req api.Request, err error) {
	req = api.Request{Policy: in.Policy, Key: in.Key, Tier: in.Tier, StartsOn: in.StartsOn, Name: in.Name, Amount: in.Amount, Detail: true}
	req.Costs, req.Reserve, req.Ticket = in.Costs, in.Reserve, in.Ticket
	if req.Wait, err = request.ParseWait(in.Wait); err != nil {
		return req, err
	}
	if req.ID, err = idOf(in.ID); err != nil {
		return req, err
	}
	if in.At != nil {
		if req.At = *in.At; req.At.IsZero() {
			// It would be taken for no time at all, and refund the newest usage.
			return req, invalidf("at: is not the time of any check; pass the at of the check's answer unchanged")
		}
	}
	if req.Limits, err = in.Limits.parse(); err != nil {
		return req, err
	}
	err = request.SetCost(op, &req, in.Cost)
	return req, err
}

func (specs limitList) parse() ([]algo.Limit, error) {
	if specs == nil {
		return nil, nil
	}
	if len(specs) == 0 {
		return nil, invalidf("limits: is empty; give 1 to %d limits, or leave it out", algo.MaxLimits)
	}
	limits := make([]algo.Limit, len(specs))
	for i, spec := range specs {
		var err error
		if limits[i], err = spec.Parse(); err != nil {
			return nil, invalidf("limits[%d].%v", i, err)
		}
	}
	return limits, nil
}

// idOf refuses an empty id, whose sender believes that a retry is safe.
func idOf(id *string) (string, error) {
	switch {
	case id == nil:
		return "", nil
	case *id == "":
		return "", invalidf("id: is empty; give 1 to %d bytes, or leave it out", api.MaxIDBytes)
	}
	return *id, nil
}

// headerID returns the id in the Idempotency-Key header, which its draft standard
// puts in quotes and most clients do not.
func headerID(r *http.Request) (string, error) {
	values := r.Header["Idempotency-Key"]
	if values == nil {
		return "", nil
	}
	id := values[0]
	if len(id) > 1 && id[0] == '"' && id[len(id)-1] == '"' {
		id = id[1 : len(id)-1]
	}
	if id == "" || len(values) > 1 {
		return "", invalidf("Idempotency-Key: is empty or given twice; give it once, with 1 to %d bytes", api.MaxIDBytes)
	}
	return id, nil
}
