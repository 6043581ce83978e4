package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strings"
	"syscall"

	"github.com/weir/weir/internal/app/cli"
)

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

func (s *stage) profilePath(who string) (string, error) {
	name := notInFileName.ReplaceAllString(strings.ToLower(strings.ReplaceAll(s.label+" "+who, ",", "")), "-")
	return filepath.Abs(filepath.Join(s.profile, name+".prof"))
}

// profiled runs work, under the profiler if that was asked for and Weir is on the stage.
func (s *stage) profiled(work func() error) error {
	if s.profile == "" || !s.hasWeir {
		return work()
	}
	path, err := s.profilePath("driver")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.profile, 0o755); err != nil {
		return err
	}
	for _, p := range s.weirServers {
		if err := p.cmd.Process.Signal(syscall.SIGUSR1); err != nil {
			return err
		}
	}
	started := s.weirServers // work may start another, which is not profiled
	if err := profileTo(path, work); err != nil {
		return err
	}
	for _, p := range started {
		if err := s.collectProfile(p); err != nil && !isExit(err) { // one that left has none
			return err
		}
	}
	return nil
}

func (s *stage) collectProfile(p *process) error {
	path := p.cmd.Args[1]
	_ = os.Remove(path)                       // an earlier run's, if any
	_ = p.cmd.Process.Signal(syscall.SIGUSR2) // the wait sees if it has ended
	return s.until(func() error {
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			return errors.Join(fmt.Errorf("%s is not written", path), p.ended())
		}
		return nil
	})
}

func profileTo(path string, work func() error) error {
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return err
	}
	err := work()
	pprof.StopCPUProfile()
	return errors.Join(err, os.WriteFile(path, profile.Bytes(), 0o644))
}

// serveProfiledWeir is Weir's own command, which has no profiler. It profiles
// from SIGUSR1 to SIGUSR2, into the file that its first argument names.
func serveProfiledWeir(args []string) error {
	begin, end := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(begin, syscall.SIGUSR1)
	signal.Notify(end, syscall.SIGUSR2)
	go func() {
		<-begin
		if err := profileTo(args[0], func() error { <-end; return nil }); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}()
	if code := cli.Run(args[1:], os.Stdout, os.Stderr); code != 0 {
		return fmt.Errorf("exit code %d", code)
	}
	return nil
}
