package validate

// The API server's validation looks a CronJob's timeZone up, and would call every zone unknown
// on a machine with no zone files, such as Windows or a scratch image.
import _ "time/tzdata"
