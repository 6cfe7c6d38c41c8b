package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/output/report"
)

// outputFlags say how to write a report and which findings fail the command.
type outputFlags struct {
	formatName, failOnName string
	full                   bool

	// formats are those allowed, if not the usual ones.
	formats []report.Format
	format  report.Format
	failOn  finding.Severity
}

func addFormat(cmd *cobra.Command, name *string, formats []report.Format) {
	names := report.Names(formats)
	cmd.Flags().StringVarP(name, "output", "o", string(report.Text), "one of "+strings.Join(names, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

func (f *outputFlags) add(cmd *cobra.Command) {
	if f.formats == nil {
		f.formats = report.Formats
	}
	addFormat(cmd, &f.formatName, f.formats)
	cmd.Flags().BoolVar(&f.full, "full", false, "give every finding in full and with all its fixes, however many there are")
	cmd.Flags().StringVar(&f.failOnName, "fail-on", string(finding.Warning), "exit 1 only for findings of at least this severity: warning, high or critical")
	_ = cmd.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions([]string{"warning", "high", "critical"}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *outputFlags) parse() (err error) {
	if f.format, err = report.ParseFormat(f.formatName, f.formats); err != nil {
		return err
	}
	f.failOn, err = finding.ParseSeverity(f.failOnName)
	return err
}

// write writes the report and returns the error that gives its exit code.
func (f *outputFlags) write(p Process, r *finding.Report, dated bool) error {
	options := look(p, f.format)
	options.Full, options.Dated = f.full, dated
	switch err := report.Write(p.Stdout, r, options); {
	case err != nil:
		return fmt.Errorf("cannot write the report: %w", err)
	case slices.ContainsFunc(r.Findings, func(x finding.Finding) bool { return x.Severity.Rank() >= f.failOn.Rank() }):
		return errFindings
	case r.Inconclusive:
		return inconclusive(r)
	}
	return nil
}

func inconclusive(r *finding.Report) error {
	lines := []string{"cannot tell whether all is well, because not everything could be checked:"}
	for _, u := range r.Unchecked {
		if u.Why != finding.NotInInput && len(lines) <= 5 {
			if u.Context != "" {
				u.What = "[" + u.Context + "] " + u.What
			}
			lines = append(lines, "  "+u.What+": "+u.Why)
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}

// terminalWidth is false if the writer is not a terminal.
func terminalWidth(w io.Writer) (int, bool) {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width, true
	}
	return 80, true
}

// widest is the longest line that is comfortable to read.
const widest = 140

func look(p Process, format report.Format) report.Options {
	width, terminal := terminalWidth(p.Stdout)
	if columns, err := strconv.Atoi(p.Getenv("COLUMNS")); err == nil && columns > 0 {
		width = columns
	}
	return report.Options{Format: format, Width: min(width, widest), Colour: terminal && p.Getenv("NO_COLOR") == "" && p.Getenv("TERM") != "dumb"}
}
