package main

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"time"

	"github.com/redis/rueidis"
)

// redis is one server that never saves, limiting by INCREX. It is called through
// rueidis, which pipelines concurrent calls.
type redis struct {
	limit  int64
	period time.Duration
}

func (r redis) increx(client rueidis.Client, key string) rueidis.Completed {
	return client.B().Increx().Key(key).Ubound(float64(r.limit)).PxMilliseconds(r.period.Milliseconds()).Enx().Build()
}

// admitted reads the reply to INCREX: the new value, and the increment that was applied.
func admitted(reply rueidis.RedisResult) error {
	values, err := reply.ToArray()
	if err != nil {
		return err
	}
	if len(values) != 2 {
		return fmt.Errorf("wrong reply: %v", values)
	}
	applied, err := values[1].AsInt64()
	if err == nil && applied != 1 {
		return errDenied
	}
	return err
}

func (r redis) checks(s *stage) (dialer, error) {
	client, _, err := startRedis(s)
	return everyCaller(func(keys *cursor) error {
		return admitted(client.Do(background, r.increx(client, keys.next())))
	}), err
}

func (r redis) pipelines(size int) system {
	return func(s *stage) (dialer, error) {
		client, _, err := startRedis(s)
		return pipelinesOn(client, size, r.increx, admitted), err
	}
}

func pipelinesOn(client rueidis.Client, size int, command func(rueidis.Client, string) rueidis.Completed, judge func(rueidis.RedisResult) error) dialer {
	return func(int) call {
		commands := make(rueidis.Commands, size)
		return func(keys *cursor) error {
			for i := range commands {
				commands[i] = command(client, keys.next())
			}
			for _, reply := range client.DoMulti(background, commands...) {
				if err := judge(reply); err != nil {
					return err
				}
			}
			return nil
		}
	}
}

// replicated waits for one replica after each check. WAIT blocks its connection,
// so rueidis gives each caller one, and the two commands share a write.
func (r redis) replicated(s *stage) (dialer, error) {
	client, port, err := startRedis(s, "--repl-diskless-sync-delay", "0")
	if err != nil {
		return nil, err
	}
	if _, _, err := startRedis(s, "--replicaof", "127.0.0.1", port); err != nil {
		return nil, err
	}
	check := func(key string) error {
		wait := client.B().Wait().Numreplicas(1).Timeout(patience.Milliseconds()).Build()
		replies := client.DoMulti(background, r.increx(client, key), wait)
		replicas, err := replies[1].AsInt64()
		if err == nil && replicas != 1 {
			err = fmt.Errorf("wrong reply: %d replicas have the check", replicas)
		}
		return errors.Join(admitted(replies[0]), err)
	}
	// The first check lasts until the replica is in step.
	return everyCaller(func(keys *cursor) error { return check(keys.next()) }), check("first")
}

func startRedis(s *stage, args ...string) (_ rueidis.Client, port string, _ error) {
	addrs, err := freeAddrs(1)
	if err != nil {
		return nil, "", err
	}
	ip, port, _ := net.SplitHostPort(addrs[0]) // a listener's address is well formed
	args = append([]string{"--bind", ip, "--port", port, "--save", ""}, args...)
	if err := s.serve(exec.Command("redis-server", args...), addrs[0]); err != nil {
		return nil, "", err
	}
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: addrs, ForceSingleClient: true, DisableCache: true})
	if err == nil {
		s.onClear(client.Close)
	}
	return client, port, err
}
