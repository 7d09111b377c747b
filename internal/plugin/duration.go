package plugin

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	str2duration "github.com/xhit/go-str2duration/v2"
)

const day = 24 * time.Hour

// durationFlag also takes days and weeks.
type durationFlag time.Duration

func addDurationFlag(command *cobra.Command, into *time.Duration, name string, byDefault time.Duration, usage string) {
	*into = byDefault
	command.Flags().Var((*durationFlag)(into), name, usage)
}

func (f *durationFlag) String() string { return str2duration.String(time.Duration(*f)) }
func (f *durationFlag) Type() string   { return "duration" }

func (f *durationFlag) Set(text string) error {
	parsed, err := str2duration.ParseDuration(text)
	if err != nil {
		return errors.New("write a number and a unit, such as 90s, 15m, 12h or 30d")
	}
	*f = durationFlag(parsed)
	return nil
}
