package testbed

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// makeTempDir returns a new folder, and a function that removes it. The folder
// also goes when this process dies, as a test does on a timeout or Ctrl-C.
func makeTempDir() (dir string, remove func() error, err error) {
	if dir, err = os.MkdirTemp("", "holdfast-testbed-"); err != nil {
		return "", nil, err
	}
	// The janitor waits for its input to close. Its second try is for files
	// that dying children wrote during the first.
	janitor := exec.Command("sh", "-c", `read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }`, dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of Ctrl-C's reach
	input, err := janitor.StdinPipe()
	if err == nil {
		err = janitor.Start()
	}
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	return dir, sync.OnceValue(func() error { return errors.Join(input.Close(), janitor.Wait()) }), nil
}
