package doctor

import (
	"errors"
	"maps"
	"os"
	"strings"
	"testing"
)

// outcome is how a call of the command ended. Its text is the output, and then the error's.
type outcome struct {
	t    *testing.T
	code int
	text string
}

// call runs the command line against a healthy cluster with some of its paths replaced.
func call(t *testing.T, args string, changes ...cluster) outcome {
	t.Helper()
	all := cluster{}
	for _, c := range changes {
		maps.Copy(all, c)
	}
	code, output, message := execute(t, args, "--kubeconfig", os.DevNull, "--server", serve(t, all).Host)
	return outcome{t, code, output + message}
}

func execute(t *testing.T, args string, connection ...string) (code int, output, message string) {
	t.Helper()
	var out strings.Builder
	command := NewCommand()
	command.SetOut(&out)
	command.SilenceUsage, command.SilenceErrors = true, true // as the root command has it
	command.SetArgs(append(connection, strings.Fields(args)...))
	err := command.ExecuteContext(t.Context())
	if err == nil {
		return 0, out.String(), ""
	}
	coded, ok := errors.AsType[exit](err)
	if !ok {
		t.Fatalf("doctor %s: %v has no exit code", args, err)
	}
	return coded.ExitCode(), out.String(), err.Error()
}

func (o outcome) says(code int, phrases ...string) outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Errorf("doctor exits with %d, want %d:\n%s", o.code, code, o.text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(o.text, phrase) {
			o.t.Errorf("the output lacks %q:\n%s", phrase, o.text)
		}
	}
	return o
}

func (o outcome) omits(phrases ...string) {
	o.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(o.text, phrase) {
			o.t.Errorf("the output has %q:\n%s", phrase, o.text)
		}
	}
}
