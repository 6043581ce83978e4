package main

import (
	"errors"
	"fmt"

	"github.com/weir/weir"
)

var (
	threeUnits = policyFile("limits: [" + list(3, func(i int) string {
		return fmt.Sprintf("{name: l%d, unit: u%d, limit: %d, per: 3650d}", i, i, wideLimit)
	}) + "]")
	oneSlot = policyFile("limits: [{algorithm: concurrency, limit: 1000, lease: 1m}]")
)

// workRows have units and slots, each against plain checks.
func workRows(name, title string, nodes int) []row {
	usual := contestant{"plain check", plain.on(embedded{nodes: nodes, policies: wide}.checks)}
	return []row{
		pair("units-"+name, title, contestant{"3 units", plain.on(embedded{nodes: nodes, policies: threeUnits}.unitChecks)}, usual),
		pair("settle-"+name, title, contestant{"take and settle", plain.on(embedded{nodes: nodes, policies: oneSlot}.takesAndSettles)}, usual),
	}
}

func (e embedded) unitChecks(s *stage) (dialer, error) {
	nodes, err := e.start(s)
	costs := map[string]int64{"u0": 1, "u1": 2, "u2": 3}
	return func(caller int) call {
		return func(keys *cursor) error {
			res, err := nodes[keys.turn(caller, len(nodes))].Check(background, weir.Request{Policy: policyName, Key: keys.next(), Costs: costs})
			if err != nil {
				return err
			}
			return expect(true, &res)
		}
	}, err
}

// takesAndSettles counts the two calls as one check.
func (e embedded) takesAndSettles(s *stage) (dialer, error) {
	nodes, err := e.start(s)
	return func(caller int) call {
		return func(keys *cursor) error {
			node := nodes[keys.turn(caller, len(nodes))]
			res, err := node.Check(background, weir.Request{Policy: policyName, Key: keys.next()})
			if err != nil || res.Ticket == "" {
				return errors.Join(err, errDenied)
			}
			if res, err = node.Settle(background, res.Ticket, nil); err != nil {
				return err
			}
			return expect(true, &res)
		}
	}, err
}
