package main

import (
	"time"

	"golang.org/x/sys/windows"
)

func cpuTime() time.Duration {
	var unused, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &unused, &unused, &unused, &user) // if this fails, keygrant's deadline applies
	return time.Duration(int64(user.HighDateTime)<<32|int64(user.LowDateTime)) * 100
}
