#!/usr/bin/env bats
# Metrics over time and the topology. tests/metrics/ explains the GPUs' values. The trees under
# machine/ follow the kernel's sysfs-class-net and sysfs-class-infiniband; no RDMA card was tried.

load profiling

SAMPLES="asight_metric_samples JOIN asight_metrics ON id = metricId"
PCI=machine/sys/devices

with_gpus() {
    export STANDIN_GPUS=$1 ASIGHT_CUPTI=$BUILD/tests/metrics/libcupti.so.pm
    LD_LIBRARY_PATH+=:$BUILD/tests/metrics
}

# put FOLDER FILE=TEXT...: each file is replaced at once, as the kernel's are read.
put() {
    export ASIGHT_SYSTEM_ROOT=$PWD/machine
    for pair in "${@:2}"; do
        local file=$1/${pair%%=*}
        mkdir -p "${file%/*}"
        printf '%b\n' "${pair#*=}" >"$file.new"
        mv "$file.new" "$file"
    done
}

# card PATH NUMA_NODE [CLASS/NAME]: a PCI device, and what it is to the kernel.
card() {
    put "$PCI/$1" numa_node="$2" local_cpulist="$(($2 * 8))-$(($2 * 8 + 7))"
    mkdir -p machine/sys/bus/pci/devices "machine/sys/class/${3:-}"
    ln -s "$PWD/$PCI/$1" machine/sys/bus/pci/devices/
    [[ ! ${3:-} ]] || ln -s "$PWD/$PCI/$1" "machine/sys/class/$3/device"
}

# The program ends when `finish` is called, by when metrics have been read before and after.
begin() {
    start_profile --metrics-poll-frequency 100 "$@" job push all await finished pop
    await_samples
}

await_samples() {
    local since
    since=$(sql "SELECT value FROM asight_meta WHERE name = 'duration_ns'" 2>/dev/null || true)
    has_samples() {
        [[ $(sql "SELECT count(*) > 0 FROM asight_metric_samples
            WHERE start + duration > ${since:-0} + 300e6" 2>/dev/null) == 1 ]]
    }
    eventually has_samples
}

finish() {
    await_samples
    echo >finished
    finish_profile
}

# What each metric of a device adds up to over time.
totals() {
    sql "SELECT name || '=' || cast(round(sum(value * duration) / 1e9) AS INTEGER) FROM $SAMPLES
        WHERE device = '$1' AND unit LIKE '%/s' GROUP BY name" | paste -sd' '
}

# Puts "ID NAME MEAN LEAST MOST" for each metric in $output.
summarise() {
    attempt asys stats -q -r metric_sum -f csv "$REPORT"
    output=$(awk -F, 'NR > 1 { print $2, $3, $4, $5, $6 }' <<<"$output")
    mapfile -t lines <<<"$output"
}

assert_samples_are_in_windows() {
    assert_count "asight_metric_samples s WHERE NOT EXISTS (SELECT 1 FROM asight_windows w
        WHERE s.start >= w.start AND s.start + s.duration <= w.end)" 0
}

assert_zoom_is_whole() {
    assert_sql "SELECT count(*), sum(abs(weighted - (SELECT sum(value * duration) FROM asight_metric_samples))
        < 1e-9 * weighted) FROM (SELECT sum(weightedSum) AS weighted FROM asight_metric_zoom GROUP BY shift)" "3|3"
}

@test "each GPU has its own metrics, whatever number the program knows it by" {
    with_gpus 3
    CUDA_VISIBLE_DEVICES=1 profile --gpu-metrics-devices=all --stats=true job launch 1 sync sleep 300
    assert_whole
    assert_line --regexp "^ +GPU 0: busy 90%, SMs active 21%, .* 1100 MHz"
    assert_regex "$(xargs <<<"$output")" "slowed by its power cap 100% of the time"
    assert_line --regexp "^ +GPU-a2a2a2a2: .* 1200 MHz"
    summarise
    for row in "sm_clock 1100.0" "memory_clock 2619.0" "power 300.5" "power_limit 700.0" \
        "temperature 60.0" "memory_used 5368709120.0" "throttle_power_cap 100.0" "throttle_thermal 0.0" \
        "pcie_rx 22020096.0" "dram_read 21." "warp_occupancy 21."; do
        assert_line --partial "0 $row"
    done
    assert_line --regexp "^0 nvlink_rx (9[0-9]|1[01][0-9])[0-9]{7}\."
    assert_line --regexp "^0 sm_active .* 11.0 31.0$"
    refute_line --regexp "tensor_active|nvlink_tx|dram_throughput"
    assert_sql "SELECT count(*) > 100, max(duration) FROM $SAMPLES
        WHERE name = 'sm_active' AND device LIKE 'a1%'" "1|1000000"
    assert_samples_are_in_windows
    assert_zoom_is_whole
}

@test "GPUs are chosen by number, by UUID or as CUDA sees them" {
    with_gpus 4
    for pair in 0,2,0:a0,a2 GPU-A3a3,1:a1,a3 cuda-visible:a2,a3; do
        CUDA_VISIBLE_DEVICES=3,2 profile -f true --ppu-metrics-device "${pair%:*}" job launch 1 sync sleep 100
        assert_sql "SELECT group_concat(substr(device, 1, 2)) FROM (SELECT device FROM asight_metrics
            WHERE name = 'sm_active' ORDER BY 1)" "${pair#*:}"
        assert_sql "SELECT uuid LIKE 'a3%' FROM asight_devices JOIN asight_gpus ON id = gpuId WHERE deviceId = 0" 1
    done
    CUDA_VISIBLE_DEVICES=2 profile -f true -t nvtx --ppu-metrics-device cuda-visible job sleep 100
    assert_sql "SELECT DISTINCT substr(device, 1, 2) FROM asight_metrics" a2
    assert_diagnosed "Only metrics were recorded"
    profile -2 -f true --ppu-metrics-device 0,7 job touch ran
    assert_told "'7' names no GPU; this machine has 0 \(GPU-a0a0"
    assert [ ! -e ran ]
}

@test "where counters are forbidden or busy, NVML stands in, and asys says what to do" {
    with_gpus 2
    STANDIN_PM_ERROR=35 profile --ppu-metrics-device all --metrics-poll-frequency 200 job push a sleep 250 pop
    assert_diagnosed "comes from NVML.*NVreg_RestrictProfilingToAdminUsers"
    assert_count asight_diagnostics 1
    summarise
    assert_line "1 sm_active 2.0 2.0 2.0"
    assert_line "1 dram_throughput 10.0 10.0 10.0"

    STANDIN_PM_ERROR=26 STANDIN_NVML_OLD=1 profile -f true --ppu-metrics-device 0 job push a sleep 100 pop
    assert_diagnosed "There is no SM, tensor or DRAM activity.*DCGM"
    summarise
    assert_line "0 power 250.0 250.0 250.0"
    assert_line --partial "0 pcie_rx 2048000.0"
    refute_line --regexp "sm_active|utilization"

    STANDIN_PM_ERROR=26 profile -f true --ppu-metrics-device 0 --ppu-metrics-source nvml job push a sleep 100 pop
    assert_count asight_diagnostics 0

    attempt asys status
    assert_line --regexp "^GPU metrics +ok +NVML and PM sampling"
    STANDIN_PM_ERROR=35 attempt asys status
    assert_line --regexp "^GPU metrics +note .*administrators"
}

@test "samples that asys was too late for are counted" {
    with_gpus 1
    STANDIN_PM_LATE_MS=200 profile --ppu-metrics-device 0 --ppu-metrics-frequency 10000 job push a sleep 400 pop
    assert_diagnosed "faster than asys could read"
    assert_sql "SELECT $(lost) > 1000, abs((max(start + duration) - min(start) - sum(duration)) / 1e5 - $(lost)) < 200
        FROM $SAMPLES WHERE name = 'sm_active'" "1|1"
}

@test "a GPU that falls off the bus or hangs costs only its own metrics" {
    with_gpus 2
    local options=(-f true --ppu-metrics-device all --metrics-poll-frequency 100)
    for pair in "STANDIN_NVML_LOST_AT:fallen off the bus" "STANDIN_NVML_HANG_AT:stopped answering"; do
        attempt -3 env "${pair%:*}=3" asys profile -o r "${options[@]}" job push a sleep 300 pop exit 3
        assert_diagnosed "GPU 0 (has )?${pair#*:}"
        assert_sql "SELECT sum(duration) > 200e6 FROM $SAMPLES WHERE name = 'sm_clock'
            GROUP BY device ORDER BY device" "$(printf '0\n1')"
    done
    assert_no_session_left
}

@test "network and RDMA counters add up to the traffic" {
    local net=machine/sys/class/net rdma=machine/sys/class/infiniband
    put $net/eth0 operstate=up type=1 statistics/{rx,tx}_{bytes,packets,errors,dropped}=5000
    put $net/eth1 operstate=down type=1 statistics/rx_bytes=0
    put $net/lo operstate=unknown type=772 statistics/rx_bytes=0
    put $rdma/mlx5_0/ports/1 "state=4: ACTIVE" counters/port_{rcv,xmit}_data=18000000000000000000 \
        counters/port_xmit_wait=0 "counters/port_rcv_packets=N/A (no PMA)" hw_counters/{rx_bytes,rp_cnp_handled}=0
    put $rdma/mlx5_0/ports/2 "state=1: DOWN" counters/port_rcv_data=0
    put $rdma/efa_0/ports/1 "state=4: ACTIVE" hw_counters/{rx,tx}_bytes=0
    begin --nic-metrics true
    put $net/eth0/statistics rx_bytes=1005000 tx_bytes=0 rx_packets=5700 {rx,tx}_errors=5002
    put $rdma/mlx5_0/ports/1 counters/port_rcv_data=18000000000001000000 hw_counters/rp_cnp_handled=9
    put $rdma/efa_0/ports/1 hw_counters/tx_bytes=123456
    finish
    assert_whole
    assert_sql "SELECT group_concat(DISTINCT device) FROM asight_metrics" "efa_0/1,eth0,mlx5_0/1"
    assert_equal "$(totals eth0)" "drops=0 errors=4 rx=1000000 rx_packets=700 tx=0 tx_packets=0"
    assert_equal "$(totals mlx5_0/1)" "congestion_notices=9 rx=4000000 tx=0 tx_wait=0"
    assert_equal "$(totals efa_0/1)" "rx=0 tx=123456"
    attempt asys status
    assert_line --regexp "^NIC metrics +ok +eth0, efa_0/1 \(RDMA\), mlx5_0/1 \(RDMA\)$"

    ASIGHT_SYSTEM_ROOT=$PWD/tmp profile -f true --nic-metrics true job push a pop
    assert_diagnosed "no interface or RDMA port that is up"
}

@test "the host's CPUs, memory, disks and limits are read" {
    local group=machine/sys/fs/cgroup
    ticks() {
        printf 'cpu  1 1 1 1 1 1 1 1\\n'
        printf "cpu%d $1\\\\n" $(seq 0 $(($(nproc --all) - 1)))
        printf 'cpu8000 999 0 0 0 0 0 0 0\\nintr 5'
    }
    put machine/proc stat="$(ticks '10 0 10 10 10 0 0 10 0 0')" self/cgroup=0::/job/step \
        'vmstat=pgpgin 10\npgpgout 20\npgmajfault 30' \
        'meminfo=MemTotal:  1000 kB\nMemFree:  1 kB\nMemAvailable:  600 kB\nSwapTotal:  0 kB\nSwapFree:  0 kB'
    put $group/job/step "cpu.max=max 100000" memory.max=max memory.current=1
    put $group/job "cpu.max=200000 100000" 'cpu.stat=nr_periods 10\nnr_throttled 1' memory.max=9000 memory.current=4000
    begin --host-metrics true
    put machine/proc stat="$(ticks '50 0 30 35 20 0 0 15 0 0')" 'vmstat=pgpgin 110\npgpgout 20\npgmajfault 37'
    put $group/job 'cpu.stat=nr_periods 30\nnr_throttled 6'
    finish
    assert_equal "$(totals '')" "disk_read=102400 disk_write=0 major_faults=7"
    summarise
    for row in "cpu_busy 60.0" "cpu_iowait 10.0" "cpu_steal 5.0" "cpu_throttled 25.0" "memory_used 409600.0" \
        "memory_available 614400.0" "cgroup_memory_used 4000.0" "cgroup_memory_limit 9000.0"; do
        assert_line --partial " $row "
    done
    refute_line --partial swap
    attempt asys stats r.asysrep
    assert_line --regexp "^ +host: CPUs busy 60%, waiting for I/O 10%"
}

@test "the topology says how far each GPU is from each other and each port" {
    with_gpus 4
    local switch=pci0000:00/0000:00:01.0/0000:01:00.0
    card $switch/0000:02:00.0/0000:10:00.0 0
    card $switch/0000:02:04.0/0000:05:00.0/0000:06:00.0/0000:11:00.0 0
    card pci0000:40/0000:40:01.0/0000:12:00.0 0
    card pci0000:80/0000:80:01.0/0000:13:00.0 1
    card $switch/0000:02:08.0/0000:20:00.0 0 infiniband/mlx5_0
    card pci0000:80/0000:80:02.0/0000:81:00.1 1 net/eth0
    put machine/sys/class/infiniband/mlx5_0 hca_type=MT4129 "ports/1/state=4: ACTIVE" "ports/1/rate=400 Gb/sec (4X NDR)"
    put machine/sys/class/net eth0/{operstate=up,speed=25000} veth{1..9}/{operstate=up,speed=-1}
    CUDA_VISIBLE_DEVICES=3 profile --nic-metrics true job launch 1 sync
    attempt asys stats -q -r topology_devices -f csv r.asysrep
    assert_line --regexp "^gpu,3,0,a3a3a3a3-.*,Stand-in GPU,0000:13:00.0,1,8-15,,"
    assert_line --regexp "^net,,,eth0,,0000:81:00.1,1,8-15,3125000000,"
    assert_line --regexp "^rdma,,,mlx5_0/1,MT4129,0000:20:00.0,0,0-7,50000000000,"
    refute_line --partial veth
    attempt asys stats -q -r topology_links -f csv r.asysrep
    for row in "GPU 0,GPU 1,nvlink,2" "GPU 2,GPU 3,nvlink,3" "GPU 0,GPU 2,numa_node,0" "GPU 1,GPU 3,system,0" \
        "GPU 0,mlx5_0/1,switch,0" "GPU 1,mlx5_0/1,switches,0" "GPU 3,eth0,host_bridge,0"; do
        assert_line --partial "$row,"
    done
}

@test "only windows have metrics, and each window's report has its own" {
    with_gpus 1
    local options=(--ppu-metrics-device all --host-metrics true -c nvtx -p step --capture-range-end)
    local job=(job sleep 50 push step sleep 60 pop sleep 150 push step sleep 160 pop sleep 50)
    profile "${options[@]}" merge "${job[@]}"
    assert_samples_are_in_windows
    profile -f true "${options[@]}" repeat "${job[@]}"
    for window in 1 2; do
        use_report r.$window.asysrep
        assert_samples_are_in_windows
        assert_zoom_is_whole
        assert_count "asight_hardware WHERE kind = 'gpu'" 1
        assert_count "(SELECT DISTINCT name FROM $SAMPLES WHERE name IN ('sm_clock', 'sm_active', 'memory_available'))" 3
    done
}

@test "a session has metrics from each start to its stop, and a flight recorder forgets them" {
    with_gpus 1
    start_launch --keep-last 0.4 --ppu-metrics-device all job push all await finished pop
    for seconds in 1.2 0.1; do
        attempt asys start -f true -o r
        sleep $seconds
        attempt asys stop
        assert_zoom_is_whole
        assert_sql "SELECT min(s.start + s.duration) >= w.start, max(s.start + s.duration) <= w.end,
            sum(s.duration) BETWEEN 50e6 AND 410e6 FROM ($SAMPLES) AS s, asight_windows AS w
            WHERE name = 'sm_active'" "1|1|1"
    done
    echo >finished
    finish_profile
}

@test "a killed run keeps its metrics, each sample once" {
    with_gpus 1
    begin --ppu-metrics-device all
    eventually sql_gives "SELECT count(*) > 0 FROM $SAMPLES WHERE name = 'sm_active'" 1
    kill_everything
    local saved
    saved=$(sql "SELECT sum(duration) FROM $SAMPLES WHERE name = 'sm_active'")
    attempt asys recover r.asysrep
    assert_zoom_is_whole
    assert_sql "SELECT sum(duration) >= $saved, abs(max(start + duration) - min(start) - sum(duration)) < 1e6
        FROM $SAMPLES WHERE name = 'sm_active'" "1|1"
}

@test "bad metrics options are refused by name, before the program starts" {
    for option in --gpu-metrics-device=help --ppu-metrics-device=0,,1 --ppu-metrics-frequency=5 \
        --ppu-metrics-frequency=100 --metrics-poll-frequency=10 --metrics-poll-frequency=0 --nic-metrics=maybe; do
        profile -2 "$option" job touch ran
        assert_told "${option%=*}"
    done
    attempt -2 asys start --gpu-metrics-devices=all
    assert_told "belongs to .asys launch"
    if ! ldconfig -p 2>/dev/null | grep -q libnvidia-ml; then
        profile -1 --ppu-metrics-device all job touch ran
        assert_told "libnvidia-ml.so.1 cannot be loaded"
    fi
    assert [ ! -e ran -a ! -e r.asysrep ]
}
