package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/output/report"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

func newCauses(p Process) *cobra.Command {
	var formatName string
	var codes []string
	for _, entry := range cause.All() {
		codes = append(codes, string(entry.Code))
	}
	cmd := &cobra.Command{
		Use:               "causes [CODE]",
		Short:             "List the cause codes, or describe one",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(codes, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(_ *cobra.Command, args []string) error {
			format, err := report.ParseFormat(formatName, report.CauseFormats)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return report.WriteCauses(p.Stdout, cause.All(), look(p, format))
			}
			if entry, found := cause.Lookup(args[0]); found {
				return report.WriteCauses(p.Stdout, []cause.Entry{entry}, look(p, format))
			}
			if meant, slip := nearmiss.Find(args[0], codes); slip {
				return fmt.Errorf("there is no cause %q; did you mean %s?", args[0], meant)
			}
			return fmt.Errorf("there is no cause %q; `whystuck causes` lists them", args[0])
		},
	}
	addFormat(cmd, &formatName, report.CauseFormats)
	return cmd
}
