package httpapi

import (
	"fmt"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

// request is the body of an operation. The node validates the values; this
// file checks only what an api.Request can no longer tell, such as a cost of
// zero from none.
type request struct {
	Policy   string     `json:"policy"`
	Key      string     `json:"key"`
	Cost     *int64     `json:"cost"`
	Tier     string     `json:"tier"`
	Limits   limitList  `json:"limits"`
	StartsOn int        `json:"starts_on"`
	At       *time.Time `json:"at"`
	Name     string     `json:"name"`
}

type batchRequest struct {
	Checks checkList `json:"checks"`
	Atomic bool      `json:"atomic"`
}

func parseRequest(data []byte, op algo.Op) (api.Request, error) {
	var in request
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
	return reqs, in.Atomic, nil
}

func (in *request) convert(op algo.Op) (api.Request, error) {
	if err := in.fits(op); err != nil {
		return api.Request{}, err
	}
	limits, err := in.Limits.parse()
	req := api.Request{Policy: in.Policy, Key: in.Key, Tier: in.Tier, Limits: limits, StartsOn: in.StartsOn, Name: in.Name, Detail: true}
	if in.Cost != nil {
		req.Cost = *in.Cost
		req.Peek = req.Cost == 0 && op == algo.Check
	}
	if in.At != nil {
		req.At = *in.At
	}
	return req, err
}

// fits refuses a field that op would ignore, to its sender's surprise.
func (in *request) fits(op algo.Op) error {
	switch {
	case in.Cost == nil && (op == algo.Charge || op == algo.Refund):
		return invalidf("cost: is missing; a charge or a refund has no default, so give the amount")
	case in.Name != "" && op != algo.Reset:
		return invalidf("name: applies only to a reset; remove it")
	case in.At != nil && op != algo.Refund:
		return invalidf("at: applies only to a refund; remove it")
	case in.At != nil && in.At.IsZero():
		// It would be taken for no time at all, and refund the newest usage.
		return invalidf("at: is not the time of any check; pass the at of the check's answer unchanged")
	}
	return nil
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
