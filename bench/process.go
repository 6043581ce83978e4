package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// roleVariable makes this program one of its own child processes.
const roleVariable = "BENCH_ROLE"

// playRole does not return in a child process.
func playRole() {
	roles := map[string]func(args []string) error{
		"gubernator": serveGubernator, "empty": serveEmpty, "weir": serveProfiledWeir, "memory": holdKeys,
	}
	if play := roles[os.Getenv(roleVariable)]; play != nil {
		if err := play(os.Args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

// role returns the command for a child that playRole knows.
func role(name string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = []string{roleVariable + "=" + name}
	return cmd
}

type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// spawn starts a process, which ends with the stage, or with the driver if that
// is killed. It inherits no variables, so that it runs with its defaults.
func (s *stage) spawn(cmd *exec.Cmd) (*process, error) {
	log, err := os.CreateTemp(s.dir, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	cmd.Env = append(cmd.Env, "TMPDIR="+s.dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd, log.Name(), make(chan struct{})}
	s.processes = append(s.processes, p)
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		close(p.exited)
	}()
	s.onClear(func() {
		_ = cmd.Process.Kill() // it may have ended
		<-p.exited
	})
	return p, nil
}

// cpuSeconds returns the CPU time that a process has used, in all its threads.
func cpuSeconds(pid int) (float64, error) {
	const schedulerClock = 2 // with the process's id, as clock_getcpuclockid encodes them
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &t)
	return float64(t.Nano()) / 1e9, err
}

// cpu returns the CPU time so far of the stage's processes, and of the driver.
func (s *stage) cpu() (figures, error) {
	own, err := cpuSeconds(os.Getpid())
	f := figures{callerCPU: own}
	for _, p := range s.processes {
		used, failed := cpuSeconds(p.cmd.Process.Pid)
		f[serverCPU], err = f[serverCPU]+used, errors.Join(err, failed)
	}
	return f, err
}

// serve starts a process, and waits until it listens on addr.
func (s *stage) serve(cmd *exec.Cmd, addr string) error {
	p, err := s.spawn(cmd)
	if err != nil {
		return err
	}
	return s.until(func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return errors.Join(err, p.ended())
		}
		return conn.Close()
	})
}

var errExit = errors.New("a process has ended")

func isExit(err error) bool { return errors.Is(err, errExit) }

// ended returns nil while the process runs, and then its last words.
func (p *process) ended() error {
	select {
	case <-p.exited:
		log, _ := os.ReadFile(p.log) // the exit status is worth having without it
		return fmt.Errorf("%w, with %v: %s", errExit, p.cmd.ProcessState, log[max(0, len(log)-1000):])
	default:
		return nil
	}
}

// wait waits for the process to end well.
func (s *stage) wait(p *process) error {
	select {
	case <-p.exited:
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
	if !p.cmd.ProcessState.Success() {
		return p.ended()
	}
	return nil
}

// freeAddrs returns distinct loopback addresses on which nothing listens.
func freeAddrs(count int) ([]string, error) {
	addrs := make([]string, count)
	for i := range addrs {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addrs[i] = l.Addr().String()
	}
	return addrs, nil
}
