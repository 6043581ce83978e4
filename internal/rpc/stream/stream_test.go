package stream_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/rpc/stream"
)

// Every test runs in a synctest bubble, which fails if a goroutine outlives it.

type reply struct {
	ids     []uint64
	answers []int
}

// pipe is a stream with no buffer: a write lasts until the other end reads.
type pipe struct {
	questions chan []int
	replies   chan reply
	life      context.Context
	cut       context.CancelFunc
}

func newPipe(t *testing.T) *pipe {
	p := &pipe{questions: make(chan []int), replies: make(chan reply)}
	p.life, p.cut = context.WithCancel(t.Context())
	return p
}

func put[T any](life context.Context, to chan<- T, v T) error {
	select {
	case to <- v:
		return nil
	case <-life.Done():
		return life.Err()
	}
}

type callerEnd struct{ *pipe }

func (p callerEnd) Send(questions []int) error {
	return put(p.life, p.questions, slices.Clone(questions))
}

func (p callerEnd) Recv(deliver func(uint64, int)) error {
	select {
	case r := <-p.replies:
		for i, id := range r.ids {
			deliver(id, r.answers[i])
		}
		return nil
	case <-p.life.Done():
		return p.life.Err()
	}
}

type serverEnd struct{ *pipe }

func (p serverEnd) Send(ids []uint64, answers []int) error {
	return put(p.life, p.replies, reply{slices.Clone(ids), slices.Clone(answers)})
}

func (p serverEnd) Recv(each func(int)) error {
	select {
	case frame, open := <-p.questions:
		if !open {
			return io.EOF
		}
		for _, q := range frame {
			each(q)
		}
		return nil
	case <-p.life.Done():
		return p.life.Err()
	}
}

// caller is a running Caller. Its questions are their own deadlines.
type caller struct {
	*stream.Caller[int, int]
	*pipe
	t     *testing.T
	ended chan error
}

func withCaller(t *testing.T, limit int, test func(*testing.T, *caller)) {
	synctest.Test(t, func(t *testing.T) {
		c := &caller{stream.NewCaller[int, int](limit), newPipe(t), t, make(chan error, 1)}
		go func() { c.ended <- c.Run(callerEnd{c.pipe}, c.cut) }()
		test(t, c)
	})
}

// ask queues a question, and lets the sender get as far as it can.
func (c *caller) ask(q int) *stream.Call[int] {
	c.t.Helper()
	call, err := c.Go(q, int64(q))
	if err != nil {
		c.t.Fatalf("question %d: %v", q, err)
	}
	synctest.Wait()
	return call
}

func (c *caller) refuses(want error) {
	c.t.Helper()
	if _, err := c.Go(0, 0); !errors.Is(err, want) {
		c.t.Fatalf("a new call got %v; want %v", err, want)
	}
}

func (c *caller) answer(id uint64, answer int) {
	c.replies <- reply{[]uint64{id}, []int{answer}}
	synctest.Wait()
}

func (c *caller) expect(call *stream.Call[int], want int, wantErr error) {
	c.t.Helper()
	if got, err := call.Wait(context.Background()); got != want || !errors.Is(err, wantErr) {
		c.t.Fatalf("got %d, %v; want %d, %v", got, err, want, wantErr)
	}
}

func TestQuestionsGatherWhileAWriteIsOut(t *testing.T) {
	withCaller(t, 1000, func(t *testing.T, c *caller) {
		for q := range 1 + stream.MaxFrame + 3 {
			c.ask(q)
		}
		next := 0
		for _, want := range []int{1, stream.MaxFrame, 3} {
			frame := <-c.questions
			if len(frame) != want || frame[0] != next || !slices.IsSorted(frame) {
				t.Fatalf("got %v; want %d questions from %d on", frame, want, next)
			}
			next += want
		}
	})
}

func TestAnswersComeInAnyOrder(t *testing.T) {
	withCaller(t, 10, func(_ *testing.T, c *caller) {
		first, second := c.ask(0), c.ask(1)
		c.answer(99, -1) // never asked
		c.answer(1, 11)
		c.expect(second, 11, nil)
		third := c.ask(2)
		c.answer(1, -1) // answered already
		c.answer(2, 12)
		c.answer(0, 10)
		c.expect(first, 10, nil)
		c.expect(third, 12, nil)
	})
}

func TestCallsInFlightAreBounded(t *testing.T) {
	withCaller(t, 2, func(_ *testing.T, c *caller) {
		for q := range 2 {
			c.ask(q)
			<-c.questions
		}
		c.refuses(stream.ErrFull)
		c.answer(0, 0)
		c.ask(2)
	})
}

func TestQueueIsBoundedThoughItsCallsExpire(t *testing.T) {
	withCaller(t, 2, func(_ *testing.T, c *caller) {
		for q := range 3 { // the first is stuck in the write
			c.ask(q)
			c.Expire(int64(q))
		}
		c.refuses(stream.ErrFull)
	})
}

func TestExpire(t *testing.T) {
	withCaller(t, 10, func(t *testing.T, c *caller) {
		early, due, late := c.ask(4), c.ask(5), c.ask(6)
		if n := c.Expire(5); n != 2 {
			t.Fatalf("%d calls expired", n)
		}
		c.answer(0, -1)
		c.answer(2, 16)
		c.expect(early, 0, stream.ErrExpired)
		c.expect(due, 0, stream.ErrExpired)
		c.expect(late, 16, nil)
	})
}

func TestAbandonedCallDoesNotAnswerAnother(t *testing.T) {
	withCaller(t, 10, func(t *testing.T, c *caller) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := c.ask(0).Wait(ended); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		next := c.ask(1)
		c.answer(0, 10)
		c.answer(1, 11)
		c.expect(next, 11, nil)
	})
}

func TestDrainEndsWithTheLastCall(t *testing.T) {
	for name, end := range map[string]func(*caller){
		"answered": func(c *caller) { c.answer(1, 0) },
		"expired":  func(c *caller) { c.Expire(1) },
	} {
		t.Run(name, func(t *testing.T) {
			withCaller(t, 10, func(t *testing.T, c *caller) {
				first := c.ask(0)
				c.ask(1)
				c.Drain()
				c.refuses(stream.ErrUnsent)
				c.answer(0, 10)
				if c.expect(first, 10, nil); len(c.ended) > 0 {
					t.Fatal("it ended with a call in flight")
				}
				end(c)
				<-c.ended
			})
		})
	}
}

func TestQuestionsGatherWhileAFrameIsUnanswered(t *testing.T) {
	withCaller(t, 10, func(t *testing.T, c *caller) {
		began := time.Now()
		c.ask(0)
		<-c.questions
		c.ask(1)
		c.ask(2)
		c.answer(0, 10)
		if got := <-c.questions; len(got) != 2 || time.Since(began) != 0 {
			t.Errorf("after the answer came %v, %v later; want both at once", got, time.Since(began))
		}
		c.ask(3)
		if got := <-c.questions; len(got) != 1 || time.Since(began) > time.Millisecond {
			t.Errorf("with no answer came %v, %v later; want it within 1 ms", got, time.Since(began))
		}
	})
}

func TestEndTellsSentFromUnsent(t *testing.T) {
	for name, end := range map[string]func(*caller){
		"Close":         func(c *caller) { c.Close() },
		"a broken wire": func(c *caller) { c.cut() },
	} {
		t.Run(name, func(t *testing.T) {
			withCaller(t, 10, func(_ *testing.T, c *caller) {
				sent := c.ask(0)
				<-c.questions
				writing := c.ask(1)
				time.Sleep(time.Millisecond) // it stops waiting for company
				queued := c.ask(2)
				end(c)
				<-c.ended
				c.expect(sent, 0, stream.ErrBroken)
				c.expect(writing, 0, stream.ErrBroken)
				c.expect(queued, 0, stream.ErrUnsent)
				c.refuses(stream.ErrUnsent)
			})
		})
	}
}

// serve doubles questions. The odd ones wait for release.
func serve(p *pipe, release <-chan struct{}) <-chan error {
	ended := make(chan error, 1)
	go func() {
		ended <- stream.Serve(serverEnd{p}, func(q int, answer *int) func() int {
			if q%2 == 0 {
				*answer = 2 * q
				return nil
			}
			return func() int { <-release; return 2 * q }
		})
	}()
	return ended
}

// The bubble's clock moves only if all are blocked, as they are after a lost wake-up.
func TestNoFrameWaitsForTheTimerWhileAnswersArePrompt(t *testing.T) {
	withCaller(t, 1000, func(t *testing.T, c *caller) {
		serve(c.pipe, nil)
		began := time.Now()
		var callers sync.WaitGroup
		for caller := range 70 {
			callers.Go(func() {
				for range 10 * caller { // so that some never come back
					if _, err := c.Ask(t.Context(), 2, 1); err != nil {
						t.Error(err)
					}
				}
			})
		}
		if callers.Wait(); time.Since(began) > 0 {
			t.Errorf("the calls waited for %v", time.Since(began))
		}
	})
}

func TestSlowAnswersHoldUpNoOthersAndOutliveTheQuestions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, release := newPipe(t), make(chan struct{})
		ended := serve(p, release)
		expect := func(ids []uint64, answers ...int) {
			t.Helper()
			if r := <-p.replies; !slices.Equal(r.ids, ids) || !slices.Equal(r.answers, answers) {
				t.Fatalf("got %v; want %v %v", r, ids, answers)
			}
		}
		p.questions <- []int{11, 12, 13, 14}
		expect([]uint64{1, 3}, 24, 28)
		p.questions <- []int{16}
		expect([]uint64{4}, 32)
		close(p.questions)
		if synctest.Wait(); len(ended) > 0 {
			t.Fatal("it ended with answers to come")
		}
		close(release)
		expect([]uint64{0, 2}, 22, 26)
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
	})
}

func TestALongFrameIsAnsweredInParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipe(t)
		serve(p, nil)
		p.questions <- make([]int, stream.MaxFrame+1)
		if first, second := <-p.replies, <-p.replies; len(first.ids) != stream.MaxFrame || !slices.Equal(second.ids, []uint64{stream.MaxFrame}) {
			t.Errorf("got %d answers, and then %v", len(first.ids), second)
		}
	})
}

func TestServerStopsReadingFromACallerThatDoesNot(t *testing.T) {
	for name, question := range map[string]int{"prompt answers": 0, "slow answers": 1} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, release := newPipe(t), make(chan struct{})
				close(release)
				ended, read := serve(p, release), 0
				go func() {
					for read < 2000 && put(p.life, p.questions, []int{question}) == nil {
						read++
					}
				}()
				if synctest.Wait(); read == 2000 {
					t.Error("it read every frame")
				}
				p.cut()
				if err := <-ended; !errors.Is(err, context.Canceled) {
					t.Errorf("it ended with %v", err)
				}
			})
		})
	}
}

func TestEachOfManyCallersGetsItsOwnAnswer(t *testing.T) {
	withCaller(t, 64, func(t *testing.T, c *caller) {
		release := make(chan struct{})
		close(release)
		serve(c.pipe, release)
		var callers sync.WaitGroup
		for i := range 64 {
			callers.Go(func() {
				for q := i * 200; q < (i+1)*200; q++ {
					got := 0
					call, err := c.Go(q, 0)
					if err == nil {
						got, err = call.Wait(t.Context())
					}
					if got != 2*q || err != nil {
						t.Errorf("question %d got %d, %v", q, got, err)
						return
					}
				}
			})
		}
		callers.Wait()
	})
}
