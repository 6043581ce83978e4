package httpapi

import (
	"encoding/json"
	"strings"
	"testing"
)

const modelCheck = `{"policy":"model","key":"k","costs":{"tokens":900},"limits":[
	{"name":"requests","limit":5,"per":"3650d"},
	{"name":"tokens","unit":"tokens","limit":1000,"per":"3650d"},
	{"name":"streams","algorithm":"concurrency","limit":9,"lease":"1h"}]}`

func ticketIn(t *testing.T, r reply) string {
	var body struct{ Ticket string }
	if err := json.Unmarshal([]byte(r.text), &body); err != nil || body.Ticket == "" || strings.Count(r.text, body.Ticket) != 1 {
		t.Fatalf("there is not one ticket in %s", r.text)
	}
	return `"ticket":"` + body.Ticket + `"`
}

func TestTickets(t *testing.T) {
	f := start(t)
	ticket := ticketIn(t, f.expect("check", modelCheck, 200, 4))
	f.expect("check", modelCheck, 429, 100)
	f.expect("renew", "{"+ticket+"}", 200, 4)
	for range 2 {
		if r := f.expect("settle", "{"+ticket+`,"cost":0,"costs":{"tokens":100}}`, 200, 5); r.Limits[1].Remaining != 900 || r.Limits[2].Remaining != 9 {
			t.Errorf("got %s", r.text)
		}
	}
	batch := ticketIn(t, f.call("POST /v1/batch", `{"reserve":true,"checks":[`+alice+`,`+with(`"cost":2`)+`]}`))
	f.expect("settle", "{"+batch+`,"cost":0}`, 200, 1) // the figures after its first check
	f.expect("peek", alice, 200, 3)

	for _, test := range []struct {
		path, body string
		status     int
		detail     string
	}{
		{"renew", "{" + ticket + "}", 409, "lease has run out"},
		{"settle", `{"ticket":"made-up"}`, 400, "not one that Weir gave out"},
		{"settle", `{}`, 400, "ticket: is missing"},
		{"settle", with(ticket), 400, "leave them out"},
		{"renew", "{" + ticket + `,"cost":1}`, 400, "cost: applies only"},
		{"check", with(`"costs":{"tokens":1}`), 400, `no limit has the unit "tokens"`},
		{"check", strings.Replace(modelCheck, "900", "-1", 1), 400, "out of range"},
		{"check", with(`"costs":[1]`), 400, "use an object"},
		{"check", with(`"wait":"6m"`), 400, "up to 5m"},
		{"check", with(`"wait":"30"`), 400, "has no unit"},
		{"charge", with(`"cost":1,"reserve":true`), 400, "reserve: applies only"},
		{"batch", `{"checks":[` + with(`"wait":"1s"`) + `]}`, 400, "a batch cannot wait"},
	} {
		if r := f.call("POST /v1/"+test.path, test.body); r.status != test.status || !strings.Contains(r.Detail, test.detail) {
			t.Errorf("%s %s: got %d %s", test.path, test.body, r.status, r.text)
		}
	}
}
