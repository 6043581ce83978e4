package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/policy"
	"github.com/weir/weir/sim/replay"
)

type replayCommand struct {
	Logs     []string `arg:"" name:"access-log" help:"Access logs of nginx, Apache, Caddy, Traefik, HAProxy, Envoy or AWS ALB, gzipped or not; - for standard input. Several are merged by time."`
	Policies string   `required:"" placeholder:"FILE" help:"Policy file to try. If it has no routes, each policy is tried by itself on every request, by client address."`
	// WEIR_LOG_FORMAT is the server's, so this reads no variable.
	LogFormat string        `env:"-" placeholder:"FORMAT" help:"The logs' nginx log_format or Apache LogFormat string, where it is not a usual one."`
	Top       uint          `env:"-" default:"10" help:"How many of each policy's most limited keys to list."`
	Reorder   time.Duration `env:"-" default:"1m" help:"How far out of order a line may be, and still be put in its place."`
	reportFlags
}

func (cmd *replayCommand) Run(c *console) error {
	if cmd.Reorder < 0 {
		return errors.New("--reorder cannot be negative; give a time such as 1m")
	}
	set, err := policy.Load(cmd.Policies)
	if err != nil {
		return err
	}
	config := replay.Config{Policies: set, Top: int(min(cmd.Top, replay.MaxTop)), Reorder: cmd.Reorder}
	if cmd.LogFormat != "" {
		if config.Format, err = replay.ParseFormat(cmd.LogFormat); err != nil {
			return fmt.Errorf("--log-format: %w", err)
		}
	}
	progress := replayProgress{out: c.err}
	logs := make([]replay.Log, len(cmd.Logs))
	for i, path := range cmd.Logs {
		if slices.Contains(cmd.Logs[:i], path) {
			return fmt.Errorf("%q is named twice; name each log once", path)
		}
		file := os.Stdin
		if path != "-" {
			if file, err = os.Open(path); err != nil {
				return err
			}
			defer file.Close()
		}
		logs[i] = replay.Log{Name: file.Name(), Reader: file}
		progress.expect(file)
	}
	if isCharDevice(c.err) {
		config.Progress = progress.show
	}
	defer runtime.KeepAlive(ballast(math.MaxInt64))
	report, err := replay.Run(config, logs...)
	progress.clear()
	if err != nil {
		return err
	}
	return cmd.show(c, report)
}

func isCharDevice(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// replayProgress keeps one line of a terminal up to date.
type replayProgress struct {
	out   io.Writer
	size  int64
	piped bool // so the size is unknown
	shown time.Time
}

func (p *replayProgress) expect(file *os.File) {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		p.size += info.Size()
	} else {
		p.piped = true
	}
}

func (p *replayProgress) show(lines, bytes int64) {
	if time.Since(p.shown) < 200*time.Millisecond {
		return
	}
	p.shown = time.Now()
	done := humanize.IBytes(uint64(bytes))
	if !p.piped && p.size > 0 {
		done = fmt.Sprintf("%d%%", min(100*bytes/p.size, 100))
	}
	fmt.Fprintf(p.out, "\r%-50s", fmt.Sprintf("Replaying: %s, %s lines", done, humanize.Comma(lines)))
}

func (p *replayProgress) clear() {
	if !p.shown.IsZero() {
		fmt.Fprintf(p.out, "\r%50s\r", "")
	}
}
