package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	groupAnnotation = "group"
	thresholdGroup  = "Thresholds: how long a wait may last before it counts as stuck"
	connectionGroup = "Connection, as for kubectl"
)

// addGroup adds flags that the help lists under a heading of their own.
func addGroup(cmd *cobra.Command, title string, add func(*pflag.FlagSet)) {
	group := pflag.NewFlagSet(title, pflag.ContinueOnError)
	add(group)
	group.VisitAll(func(f *pflag.Flag) {
		if f.Name != "namespace" {
			f.Annotations = map[string][]string{groupAnnotation: {title}}
		}
		cmd.Flags().AddFlag(f)
	})
}

func usage(cmd *cobra.Command) error {
	var b strings.Builder
	fmt.Fprintf(&b, "Usage:\n  %s\n", cmd.UseLine())
	if cmd.Example != "" {
		fmt.Fprintf(&b, "\nExamples:\n%s\n", cmd.Example)
	}
	if cmd.HasAvailableSubCommands() {
		b.WriteString("\nCommands:\n")
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(&b, "  %-12s%s\n", sub.Name(), sub.Short)
		}
	}
	for _, title := range []string{"Flags", thresholdGroup, connectionGroup} {
		group := pflag.NewFlagSet(title, pflag.ContinueOnError)
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if append(f.Annotations[groupAnnotation], "Flags")[0] == title {
				group.AddFlag(f)
			}
		})
		if group.HasAvailableFlags() {
			fmt.Fprintf(&b, "\n%s:\n%s", title, group.FlagUsagesWrapped(110))
		}
	}
	_, err := io.WriteString(cmd.OutOrStdout(), b.String())
	return err
}
