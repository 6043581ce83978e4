package httpapi

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

var badRequests = []struct {
	operation, body string
	status          int
	detail          string
}{
	{"check", ``, 400, "body: is empty"},
	{"check", `policy=api&key=alice`, 400, "send one JSON object"},
	{"check", `[]`, 400, "body: has the wrong type or is out of range; use an object"},
	{"check", `null`, 400, "policy"},
	{"check", alice[:20], 400, "unexpected EOF"},
	{"check", alice + alice, 400, "after top-level value"},
	{"check", with(`"cots":2`), 400, "cots: is not a known field; use policy, key, cost,"},
	{"check", with(`"Cost":2`), 400, "Cost: is not a known field"},
	{"check", with(`"` + strings.Repeat("x", 5000) + `":2`), 400, "is not a known field"},
	{"check", with(`"key":"bob"`), 400, "key: is given twice"},
	{"check", with(`"\u006bey":"bob"`), 400, "key: is given twice"},
	{"check", "{\"policy\":\"api\",\"key\":\"a\xff\"}", 400, "key: invalid UTF-8"},
	{"check", `{"policy":"api","key":"a\ud800"}`, 400, "key: invalid surrogate"},
	{"check", `{"policy":"api","key":7}`, 400, "key: has the wrong type or is out of range; use a string"},
	{"check", `{"policy":"api"}`, 400, "key"},
	{"check", `{"policy":"api","key":"` + strings.Repeat("k", api.MaxKeyBytes+1) + `"}`, 400, "key"},
	{"check", `{"policy":"` + strings.Repeat("p", api.MaxPolicyBytes+1) + `","key":"alice"}`, 400, "policy"},
	{"check", `{"policy":"apj","key":"alice"}`, 404, "apj"},
	{"check", with(`"tier":"gold"`), 400, "gold"},
	{"check", with(`"cost":"1"`), 400, "cost: has the wrong type or is out of range; use a whole number"},
	{"check", with(`"cost":1.5`), 400, "cost: "},
	{"check", with(`"cost":-1`), 400, "cost"},
	{"check", with(`"cost":9007199254740992`), 400, "cost"},
	{"check", with(`"cost":18446744073709551617`), 400, "cost: "},
	{"check", with(`"starts_on":32`), 400, "starts_on"},
	{"check", with(`"name":"rate"`), 400, "name: applies only to a reset"},
	{"check", with(`"at":"2020-01-01T00:00:00Z"`), 400, "at: applies only to a refund"},
	{"check", with(`"limits":[{"limit":1,"per":"1s"}]`), 400, "api"},
	{"check", with(`"limits":[]`), 400, "limits: is empty"},
	{"check", with(`"limits":{}`), 400, "limits: has the wrong type or is out of range; use an array"},
	{"check", with(`"limits":[{"limit":1,"per":60}]`), 400, "limits[0].per: "},
	{"check", with(`"limits":[{"limit":1,"per":"60"}]`), 400, "limits[0].per: "},
	{"check", with(`"limits":[{"limt":1}]`), 400, "limits[0].limt: is not a known field; use name, algorithm, limit,"},
	{"check", with(`"limits":[` + strings.Repeat("{},", algo.MaxLimits) + `{}]`), 400, "limits: has too many entries; send at most 16"},
	{"check", `{"policy":"own","key":"alice","limits":[{"limit":1,"per":"0s"}]}`, 400, "limits[0].per"},
	{"charge", alice, 400, "cost: is missing"},
	{"refund", with(`"cost":null`), 400, "cost: is missing"},
	{"refund", with(`"cost":1,"at":1700000000000000000`), 400, "at: has the wrong type or is out of range; use the at of"},
	{"refund", with(`"cost":1,"at":"yesterday"`), 400, "at: "},
	{"refund", with(`"cost":1,"at":"0001-01-01T00:00:00Z"`), 400, "at: "},
	{"refund", with(`"cost":1,"at":"9999-01-01T00:00:00Z"`), 400, "at: "},
	{"reset", with(`"name":"rat"`), 400, "rat"},
	{"batch", `{}`, 400, "checks: "},
	{"batch", `{"checks":[]}`, 400, "checks: "},
	{"batch", alice, 400, "policy: is not a known field; use checks, atomic"},
	{"batch", `{"checks":[` + alice + `],"atomic":1}`, 400, "atomic: has the wrong type or is out of range; use true or false"},
	{"batch", `{"checks":[` + alice + `,`, 400, "unexpected EOF"},
	{"batch", `{"checks":[` + alice + `,` + with(`"cost":"x"`) + `]}`, 400, "checks[1].cost: "},
	{"batch", `{"checks":[` + alice + `,` + with(`"limits":[{}]`) + `]}`, 400, "checks[1].limits[0].limit: is missing"},
	{"batch", `{"checks":[` + alice + `,` + with(`"cost":-1`) + `]}`, 400, "[1]"},
	{"batch", `{"checks":[` + alice + `,{"policy":"apj","key":"k"}]}`, 404, "[1]"},
	{"batch", batchOf(api.MaxBatch + 1), 400, "checks: has too many entries; send at most 1000"},
}

func TestBadInputNamesTheFieldAndChangesNothing(t *testing.T) {
	f := start(t)
	f.expect("check", alice, 200, 2)
	for _, test := range badRequests {
		r := f.call("POST /v1/"+test.operation, test.body)
		if r.status != test.status || !strings.Contains(r.Detail, test.detail) || len(r.Detail) > 400 {
			t.Errorf("%s %.80s:\n got %d %.500s\nwant %d with %q", test.operation, test.body, r.status, r.text, test.status, test.detail)
		}
	}
	f.expect("peek", alice, 200, 2)
}

func TestInputAtItsLimitsIsAccepted(t *testing.T) {
	f := start(t)
	body := `{"policy":"` + strings.Repeat("p", api.MaxPolicyBytes) + `","key":"` + strings.Repeat("é", api.MaxKeyBytes/2) +
		`","cost":9007199254740991,"limits":[{"limit":9007199254740991,"per":"3650d"}]}`
	f.expect("check", body+strings.Repeat(" ", maxBodyBytes-len(body)), 200, 0)
}

// FuzzParse holds the parser to encoding/json on all that it accepts.
func FuzzParse(f *testing.F) {
	f.Add(alice)
	f.Add(with(`"cost":2,"at":"2020-01-01T00:00:00.000000001Z","limits":[{"limit":1,"per":"1s"}]`))
	f.Add(with(`"id":"a","costs":{"tokens":9},"reserve":true,"wait":"1s"`))
	f.Add(`{"assignments":[{"policy":"p","key":"k","limits":{"a":{"limit":1}}}]}`)
	f.Add(batchOf(2))
	for _, test := range badRequests {
		f.Add(test.body[:min(len(test.body), 200)])
	}
	f.Fuzz(func(t *testing.T, body string) {
		var plain struct {
			Key                 string
			Cost                int64
			Checks, Assignments []struct{ Key string }
		}
		wellFormed := json.Unmarshal([]byte(body), &plain) == nil && utf8.ValidString(body)
		judge := func(err error, agrees bool) {
			if err == nil && (!wellFormed || !agrees) {
				t.Errorf("accepted, where encoding/json reads %+v", plain)
			}
			if err != nil && (statusOf(err) != http.StatusBadRequest || len(err.Error()) > 2000) {
				t.Errorf("status %d: %v", statusOf(err), err)
			}
		}
		for _, op := range []algo.Op{algo.Check, algo.Refund, algo.Reset} {
			req, err := parseRequest([]byte(body), op)
			judge(err, req.Key == plain.Key && req.Cost == plain.Cost)
		}
		reqs, _, err := parseBatch([]byte(body))
		judge(err, len(reqs) == len(plain.Checks))
		var many assignRequest
		err = decode([]byte(body), &many)
		judge(err, len(many.Assignments) == len(plain.Assignments))
	})
}
