// Package cli is the command line. Commands, flags and exit codes are a public contract.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/whystuck/whystuck/internal/text/redact"
)

// The exit codes.
const (
	exitHealthy    = 0
	exitFindings   = 1
	exitCannotTell = 2
)

// errFindings ends a command whose report has been written and holds findings.
var errFindings = errors.New("there are findings")

// Process is a program's surroundings.
type Process struct {
	// Args begins with the program's own name.
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
}

// Run runs the command line and returns the exit code.
func Run(ctx context.Context, p Process) int {
	// What client-go and the scheduler's code would log is in the report or the error.
	klog.SetLogger(logr.Discard())
	root := newRoot(p)
	root.SetArgs(arguments(p.Args))
	root.SetIn(p.Stdin)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitHealthy
	case errors.Is(err, errFindings):
		return exitFindings
	case errors.Is(err, context.Canceled):
		_, _ = fmt.Fprintln(p.Stderr, "whystuck: interrupted")
	default:
		_, _ = fmt.Fprintln(p.Stderr, "whystuck:", redact.Text(err.Error()))
	}
	return exitCannotTell
}

func program(args []string) string { return strings.TrimSuffix(filepath.Base(args[0]), ".exe") }

func arguments(args []string) []string {
	// kubectl completes a plugin's arguments by running a program of this name.
	if strings.HasPrefix(program(args), "kubectl_complete-") {
		return append([]string{cobra.ShellCompRequestCmd}, args[1:]...)
	}
	return append([]string{}, args[1:]...)
}

func newRoot(p Process) *cobra.Command {
	root := newExplain(p)
	root.Use = "whystuck [POD | TYPE/NAME ...]"
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	// Declared here so that it does not take -v.
	root.Flags().Bool("version", false, "print the version")
	root.SetVersionTemplate("whystuck {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	if strings.HasPrefix(program(p.Args), "kubectl") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl whystuck"}
	}
	root.AddCommand(newExplain(p), newCheck(p), newWait(p), newSnapshot(p), newServe(p), newMCP(p), newCauses(p), newVersion(p))
	root.SetUsageFunc(usage)
	return root
}

func newVersion(p Process) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(p.Stdout, "whystuck", version())
			return err
		},
	}
}

// release is set by the linker in a release build.
var release string

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return release
	}
	text := release
	if text == "" {
		text = info.Main.Version
	}
	for _, dependency := range info.Deps {
		if dependency.Path == "k8s.io/kubernetes" {
			text += " (Kubernetes " + dependency.Version + ")"
		}
	}
	return text
}
