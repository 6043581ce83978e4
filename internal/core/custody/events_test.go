package custody

// This file is the environment: all that can happen next in a world.

type kind uint8

// The kinds of event that take from a budget come first.
const (
	anyWrites kind = iota // only a budget, for writesLazily and writesStrictly
	starts
	leaves
	// Those from here to budgets are faults.
	writesFallback
	crashes
	powerFails
	stopsEarly
	isLost
	isDelayed
	isCutOff // its budget is for single links too
	fillsUp
	waits
	budgets

	writesLazily
	writesStrictly
	losesLink
	heals
	getsRoom
	lags
	catchesUp
	looks
	sends
	sendsBulk
	arrives
	arrivesLate
	isAnswered
	fails
	saves
	syncs
	stops
	exits
)

// budget is how often each kind of event may happen in a run.
type budget [budgets]uint8

// faults counts the events that are faults.
func (b *budget) faults() (n int) {
	for _, spent := range b[writesFallback:] {
		n += int(spent)
	}
	return n
}

// event happens at a host. Arg is another host, a slot or an amount of room.
type event struct {
	kind      kind
	host, arg uint8
}

var phrases = map[kind]string{
	writesLazily: "writes lazily", writesStrictly: "writes strictly", writesFallback: "writes to its fallback",
	starts: "starts", leaves: "begins to leave", stops: "stops", stopsEarly: "stops early", exits: "exits", crashes: "crashes",
	isCutOff: "is cut off", losesLink: "loses its link to", getsRoom: "has room again", waits: "waits long",
	lags: "lags behind", catchesUp: "catches up with", looks: "looks", sends: "sends to", sendsBulk: "sends bulk to", arrives: "is received", arrivesLate: "is received late",
	isAnswered: "gets its receipt", fails: "gets no receipt", isLost: "loses its connection", isDelayed: "gives up a slow connection",
	saves: "saves", syncs: "syncs", fillsUp: "has",
}

func (e event) String() string {
	s := name(int(e.host)) + " " + phrases[e.kind]
	switch e.kind {
	case powerFails:
		return "the power fails"
	case heals:
		return "the network heals"
	case losesLink, lags, catchesUp, sends, sendsBulk:
		s += " " + name(int(e.arg))
	case saves, syncs:
		s += [...]string{Fallback: " its fallback"}[e.arg]
	case fillsUp:
		s += [...]string{NoRoom: " no room", RoomToHold: " no room for backups"}[e.arg]
	}
	return s
}

// events appends all that can happen in a world.
func (m *model) events(w *world, list []event) []event {
	up, split, lagging := false, false, 0
	for i := range w.hosts {
		for _, lags := range w.hosts[i].lagging {
			lagging += count(lags)
		}
	}
	for i := range w.hosts {
		h := &w.hosts[i]
		up, split = up || h.up(), split || h.cut != [nodes]bool{}
		add := func(k kind, arg uint8, possible bool) {
			if b := k.budget(); possible && (b == budgets || w.spent[b] < m.budget[b]) {
				list = append(list, event{kind: k, host: uint8(i), arg: arg})
			}
		}
		add(arrivesLate, 0, w.reaches(i, h.late.to))
		add(starts, 0, !h.up())
		for j, behind := range h.lagging {
			// A link of a node that is down lags from its start.
			add(lags, uint8(j), j != i && !behind && lagging < m.lag && (h.up() || w.spent[starts] < m.budget[starts]))
			add(catchesUp, uint8(j), behind)
		}
		if h.up() {
			m.lifeEvents(w, h, add)
			m.linkEvents(w, i, add)
		}
	}
	if up && w.spent[powerFails] < m.budget[powerFails] {
		list = append(list, event{kind: powerFails})
	}
	if split {
		list = append(list, event{kind: heals})
	}
	return list
}

// budget returns the budget that a kind takes from, or else budgets.
func (k kind) budget() kind {
	switch k {
	case writesLazily, writesStrictly:
		return anyWrites
	case losesLink:
		return isCutOff
	}
	return min(k, budgets)
}

func (m *model) lifeEvents(w *world, h *host, add func(kind, uint8, bool)) {
	decides := m.decides(h)
	add(writesStrictly, 0, decides)
	add(writesLazily, 0, decides)
	add(writesFallback, 0, !decides && !h.stopped)
	add(leaves, 0, !h.leaving)
	add(stops, 0, !h.stopped && m.view(h).Relieved)
	add(stopsEarly, 0, !h.stopped && h.leaving && !m.view(h).Relieved)
	add(exits, 0, w.mayExit(h))
	add(looks, 0, true)
	add(crashes, 0, true)
	add(waits, 0, true)
	add(fillsUp, uint8(NoRoom), h.room != NoRoom)
	add(fillsUp, uint8(RoomToHold), h.room != RoomToHold)
	add(getsRoom, 0, h.room != RoomForBackups)
	for slot := range m.slots() {
		add(saves, uint8(slot), m.disks == slowDisks && h.saving[slot].what == 0)
		add(syncs, uint8(slot), h.saving[slot].what != 0)
	}
}

// mayExit takes it that a node lingers long enough for its last changes and
// receipts to arrive. One that does not has crashed.
func (w *world) mayExit(h *host) bool {
	for i := range w.hosts {
		if out := w.hosts[i].out; out.answered && out.to == h.id {
			return false
		}
	}
	return h.stopped && h.queued|h.sent|h.unsent == 0 && h.out.to == 0
}

func (m *model) decides(h *host) bool { return h.up() && m.custody(h).Access(false) != Moved }

func (m *model) linkEvents(w *world, i int, add func(kind, uint8, bool)) {
	h := &w.hosts[i]
	add(isCutOff, 0, true)
	for j := range h.links {
		add(losesLink, uint8(j), m.oneWay && j != i && !h.cut[j])
		add(sends, uint8(j), m.connected(w, i, j))
		add(sendsBulk, uint8(j), m.connected(w, i, j))
	}
	if out := h.out; out.to != 0 {
		reaches := w.reaches(i, out.to)
		add(arrives, 0, !out.answered && reaches)
		add(isAnswered, 0, out.answered && !h.cut[out.to.host()])
		add(fails, 0, !reaches)
		add(isLost, 0, reaches)
		add(isDelayed, 0, !out.answered && w.running(out.to) && h.late.to == 0)
	}
}

// connected reports whether a link works, or has yet to find that it does not.
func (m *model) connected(w *world, i, j int) bool {
	l := w.hosts[i].links[j]
	return l.presence == present || w.reaches(i, l.known)
}

// step has an event happen, and takes it from its budget.
func (m *model) step(w *world, e event) {
	if b := e.kind.budget(); b < budgets {
		w.spent[b]++
	}
	m.happen(w, e)
}

func (m *model) happen(w *world, e event) {
	i, h := int(e.host), &w.hosts[e.host]
	switch e.kind {
	case writesLazily, writesStrictly:
		m.write(w, h, Main, e.kind == writesStrictly)
	case writesFallback:
		m.write(w, h, Fallback, false)
	case starts:
		m.start(w, i)
	case leaves:
		h.leaving = true
		m.round(w, i) // only a round reads it
	case stops, stopsEarly:
		m.stop(w, h)
	case exits:
		m.flush(w, h)
		m.end(w, h)
	case crashes:
		m.end(w, h)
	case powerFails:
		for i := range w.hosts {
			m.end(w, &w.hosts[i])
		}
	case isCutOff, losesLink, heals:
		m.rewire(w, e)
	case fillsUp:
		h.room = Room(e.arg)
	case getsRoom:
		h.room = RoomForBackups
	case waits:
		h.waits++
		m.round(w, i)
	case lags, catchesUp:
		h.lagging[e.arg] = e.kind == lags
		m.connect(w)
	case looks:
		m.round(w, i)
	case sends:
		m.next(h, h.links[e.arg].known, Urgent)
	case sendsBulk:
		m.next(h, h.links[e.arg].known, Bulk)
	case arrives:
		m.deliver(w, &h.out)
		h = &w.hosts[h.out.to.host()]
	case arrivesLate:
		late := h.late
		h.late, h = transfer{}, &w.hosts[late.to.host()]
		m.deliver(w, &late)
	case isDelayed:
		h.late = h.out
		m.receipt(w, h, true)
	case isAnswered, fails, isLost:
		m.receipt(w, h, e.kind != isAnswered)
	case saves:
		m.save(h, Slot(e.arg))
	case syncs:
		m.sync(w, h, Slot(e.arg))
	}
	if m.disks == instantDisks && h.up() {
		m.flush(w, h)
	}
}

func (m *model) rewire(w *world, e event) {
	for j := range w.hosts {
		switch {
		case e.kind == heals:
			w.hosts[j].cut = [nodes]bool{}
		case e.kind == losesLink:
			w.hosts[e.host].cut[e.arg] = true
		case j != int(e.host):
			w.hosts[e.host].cut[j], w.hosts[j].cut[e.host] = true, true
		}
	}
	m.connect(w)
}

// turn is one pass of a fair run: each running node in turn hears the latest
// news, sends, is answered and saves, and exits if it has handed all over.
func (m *model) turn(w *world) {
	for i := range w.hosts {
		h := &w.hosts[i]
		do := func(k kind, arg int, possible bool) {
			if possible {
				m.happen(w, event{kind: k, host: uint8(i), arg: uint8(arg)})
			}
		}
		do(arrivesLate, 0, w.reaches(i, h.late.to))
		if !h.up() {
			continue
		}
		finish := func() {
			do(arrives, 0, !h.out.answered && w.reaches(i, h.out.to))
			do(isAnswered, 0, h.out.answered)
			do(fails, 0, h.out.to != 0)
		}
		finish()
		m.round(w, i)
		for j := range h.links {
			do(sendsBulk, j, m.connected(w, i, j))
			finish()
		}
		m.flush(w, h)
		do(stops, 0, !h.stopped && m.view(h).Relieved)
		do(exits, 0, w.mayExit(h))
	}
}

// repair ends all faults, and starts the nodes that are down.
func (m *model) repair(w *world) {
	for i := range w.hosts {
		h := &w.hosts[i]
		h.room, h.cut, h.lagging = RoomForBackups, [nodes]bool{}, [nodes]bool{}
	}
	m.connect(w)
	for i := range w.hosts {
		if !w.hosts[i].up() {
			m.happen(w, event{kind: starts, host: uint8(i)})
		}
	}
}
