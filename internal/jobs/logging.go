package jobs

import (
	"fmt"
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// DefaultLogger writes JSON to standard error, and samples a message that is logged more than 20 times a second.
func DefaultLogger() *zap.Logger {
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime, encoding.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	core := zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.Lock(os.Stderr), zap.InfoLevel)
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, 20, 1000))
}

// Guard calls a user's code and turns its panic into an error. The panic's
// value could quote a payload, so only its type and its stack are logged.
func Guard(log *zap.Logger, name string, hook func()) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the %s panicked", name)
			log.Error(err.Error(), zap.String("type", fmt.Sprintf("%T", p)), zap.StackSkip("stack", 2))
		}
	}()
	hook()
	return nil
}
