package main

import (
	"fmt"
	"strings"

	"github.com/flashcore-go/flashcore"
)

type devicesCommand struct{}

func (devicesCommand) Run(c console) error {
	devices, missing := flashcore.Devices()
	for _, device := range devices {
		info := device.Info()
		c.printf("%s\n  kernels: %s\n  baselines: %s\n  tuning: %s\n",
			describe(device), strings.Join(info.Kernels, ", "), strings.Join(info.Baselines, ", "), device.Tuning())
	}
	for _, err := range missing {
		c.printf("missing: %v\n", err)
	}
	return nil
}

func describe(device flashcore.Device) string {
	info, units := device.Info(), "multiprocessors"
	if device == flashcore.CPU {
		units = "threads"
	}
	text := fmt.Sprintf("%v: %s, %d %s, %.1f GiB", device, info.Hardware, info.Units, units, float64(info.Memory)/(1<<30))
	if info.Driver != "" {
		text += ", " + info.Driver
	}
	return text
}
