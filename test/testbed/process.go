package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a child process that can be ended and started again.
type Process struct {
	// LogPath is the file that collects the output of all its runs.
	LogPath string

	program   string
	args, env []string

	mu  sync.Mutex
	run *run // the latest, or nil
}

// run is one life of a Process.
type run struct {
	process *os.Process
	exited  chan struct{}
	err     error // valid once exited is closed
}

// Start runs the program, with the same arguments as before. It does not wait for readiness.
func (p *Process) Start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run != nil && !p.run.over() {
		return fmt.Errorf("%s is already running", p)
	}
	log, err := os.OpenFile(p.LogPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(p.program, p.args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.env, log, log, childAttributes()
	r := &run{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that forked it ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			close(r.exited)
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	r.process, p.run = cmd.Process, r
	return nil
}

// String returns the program's name.
func (p *Process) String() string { return filepath.Base(p.program) }

// PID returns the process ID of the latest run.
func (p *Process) PID() int { return p.latest().process.Pid }

// Running reports whether the latest run is still going.
func (p *Process) Running() bool { return !p.latest().over() }

// Kill ends the process as a crash would, and waits until it is gone.
func (p *Process) Kill() {
	if r := p.latest(); r != nil {
		_ = r.process.Kill() // It fails only if the process has already exited.
		<-r.exited
	}
}

// Pause stops the process for a while, as a freeze of its machine would.
func (p *Process) Pause(d time.Duration) error {
	process := p.latest().process
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	time.Sleep(d)
	return process.Signal(syscall.SIGCONT)
}

// Terminate sends SIGTERM, and returns nil if the process then exits with
// status 0. It kills the process if the context ends first.
func (p *Process) Terminate(ctx context.Context) error {
	r := p.latest()
	if err := r.process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("terminating %s: %w", p, err)
	}
	select {
	case <-r.exited:
		return r.err
	case <-ctx.Done():
		p.Kill()
		return fmt.Errorf("%s outlived SIGTERM: %w", p, ctx.Err())
	}
}

// Log returns the lines logged so far.
func (p *Process) Log() []string {
	text, err := os.ReadFile(p.LogPath)
	if err != nil {
		return []string{err.Error()}
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// LogTail returns the last lines logged, for an error message.
func (p *Process) LogTail() string {
	const tailLines = 40
	lines := p.Log()
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

// await is Await, but gives up at once if the process exits.
func (p *Process) await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := p.latest()
	err := Await(ctx, func(ctx context.Context) error {
		if r.over() {
			cancel(errors.Join(errors.New("it exited"), r.err))
		}
		return check(ctx)
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w\nits log ends:\n%s", p, err, p.LogTail())
	}
	return nil
}

func (p *Process) latest() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.run
}

func (r *run) over() bool {
	select {
	case <-r.exited:
		return true
	default:
		return false
	}
}
