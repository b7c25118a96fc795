#include "study/suspects.h"

#include <inttypes.h>

/* A suspect fits if the measured time is within these factors of the one that it gives. */
#define FASTEST_FIT 0.93
#define SLOWEST_FIT 1.25
/* A suspect that slows the prediction by less than this explains nothing. */
#define LEAST_EFFECT 1.05

static bool fits(rw_time measured, rw_time predicted) {
    double ratio = (double)measured / (double)predicted;
    return ratio >= FASTEST_FIT && ratio <= SLOWEST_FIT;
}

/* Simulates the hypothesis that the last added settings stand for, and then removes them. Reports
 * it in `words` if it gives the measured time. */
static rw_status test_hypothesis(rw_diagnosis *d, const char *words) {
    rw_time time = 0;
    RW_TRY(rw_try_prediction(d->predictor, d->largest->size, &time, d->diag));
    d->predictor->settings.count = d->settings;
    if ((double)time < LEAST_EFFECT * (double)d->largest->predicted ||
        !fits(d->largest->measured, time))
        return RW_OK;
    d->has_suspect = true;
    return RW_ADD_FINDING(d, "It fits %s, which would give %.4g GB/s.", words,
                          rw_largest_bandwidth(d, time));
}

static void slow_port(const rw_diagnosis *d, uint32_t number, double share) {
    const rw_fabric *fabric = &d->design->model.fabric;
    uint32_t nic = d->explanation->first_nic, port = fabric->first_port[nic] + number;
    rw_predictor *p = d->predictor;
    const char *fault =
        rw_arena_print(&p->arena, "faults.%zu", d->design->model.faults.list.count + number);
    rw_predictor_set(p, fault, "{kind: slow, rate: %" PRIu64 "bps}",
                     (rw_rate)(share * (double)rw_port_rate(fabric, port)));
    for (int end = 0; fault && end < 2; end++) {
        rw_name_buffer name;
        rw_predictor_set(p, rw_arena_print(&p->arena, "%s.link.%d", fault, end), "%s",
                         rw_device_name(fabric, end ? rw_peer_device(fabric, port) : nic, &name));
        if (!p->out_of_memory)
            p->settings.items[p->settings.count - 1].literal = true;
    }
}

/* Each rail carries an equal share, so one slow NIC holds back a whole collective. */
static rw_status try_slow_nics(rw_diagnosis *d) {
    static const char *const words[] = {"one rail at half rate, even on a single host (a cable at "
                                        "a lower speed, or one of two ports down)",
                                        "one rail at a quarter of its rate, even on a single host"};
    uint32_t ports = rw_ports_of(&d->design->model.fabric, d->explanation->first_nic);
    for (uint32_t i = 0; i < RW_LENGTH(words); i++) {
        for (uint32_t port = 0; port < ports; port++)
            slow_port(d, port, 0.5 / (1 + i));
        RW_TRY(test_hypothesis(d, words[i]));
    }
    /* The others then share its traffic, which takes as long as a rail that is that much slower. */
    uint32_t nics = d->design->model.fabric.host.nics;
    for (uint32_t port = 0; nics > 2 && port < ports; port++)
        slow_port(d, port, (nics - 1.0) / nics);
    return nics > 2 ? test_hypothesis(d, "one NIC missing from a host") : RW_OK;
}

static rw_status try_hosts(rw_diagnosis *d) {
    const rw_host_design *host = &d->design->model.fabric.host;
    char words[RW_MESSAGE_BYTES];
    for (uint32_t nics = host->nics / 2; nics; nics /= 2) {
        rw_predictor_set(d->predictor, "fabric.nics_per_host", "%u", nics);
        *words = '\0';
        rw_append(words, sizeof words, "only %u of a host's %u NICs in use (see NCCL_IB_HCA)", nics,
                  host->nics);
        RW_TRY(test_hypothesis(d, words));
    }
    for (uint32_t generation = 3; generation <= 4; generation++) {
        /* 16 channels of 8 GT/s, doubling with each generation, with 128 of 130 bits for data. */
        rw_predictor_set(d->predictor, "fabric.pcie", "%uGbps", 126U << (generation - 3));
        *words = '\0';
        rw_append(words, sizeof words,
                  "NICs on PCIe %u x16, or on half the lanes of PCIe %u, or copies through host "
                  "memory at that rate without GPUDirect",
                  generation, generation + 1);
        RW_TRY(test_hypothesis(d, words));
    }
    if (host->gpus < 2 || !host->nvlink)
        return RW_OK;
    rw_predictor_set(d->predictor, "fabric.nvlink", "%" PRIu64 "bps", host->nvlink / 2);
    RW_TRY(test_hypothesis(d, "NVLink at half rate"));
    rw_predictor_set(d->predictor, "fabric.nvlink", "none");
    return test_hypothesis(d, "NVLink not in use (see NCCL_P2P_DISABLE)");
}

static rw_status try_library(rw_diagnosis *d) {
    rw_predictor_set(d->predictor, "nccl.NCCL_NVLS_ENABLE", "0");
    RW_TRY(test_hypothesis(d, "NVLink SHARP not in use (see NCCL_NVLS_ENABLE)"));
    rw_predictor_set(d->predictor, "nccl.NCCL_PROTO", "LL");
    return test_hypothesis(d, "the LL protocol at every size (see NCCL_PROTO)");
}

static rw_status try_fabric(rw_diagnosis *d) {
    const rw_network_settings *network = &d->design->model.network;
    rw_predictor_set(d->predictor, "network", "{stack: roce, provider: %s}",
                     rw_nccl_provider_at(network->provider)->name);
    RW_TRY(test_hypothesis(d, "hash collisions, with one path for each connection"));
    rw_predictor_set_jobs(d->predictor, "placement", "random");
    return test_hypothesis(d, "ranks in no order across the fabric");
}

rw_status rw_time_ring(const rw_diagnosis *d, rw_time *time) {
    if (d->basis.has_library || d->explanation->collective != RW_ALLREDUCE ||
        fits(d->largest->measured, *time))
        return RW_OK;
    rw_time ring = 0;
    rw_predictor_set_jobs(d->predictor, "algorithm", "ring");
    RW_TRY(rw_try_prediction(d->predictor, d->largest->size, &ring, d->diag));
    if (ring > *time && (double)d->largest->measured >= FASTEST_FIT * (double)ring)
        *time = ring;
    else
        d->predictor->settings.count = d->settings;
    return RW_OK;
}

rw_status rw_find_suspects(rw_diagnosis *d) {
    if (d->explanation->crosses_network)
        RW_TRY(try_slow_nics(d));
    RW_TRY(try_hosts(d));
    RW_TRY(try_fabric(d));
    if (d->basis.has_library)
        RW_TRY(try_library(d));
    return d->has_suspect
               ? RW_OK
               : RW_ADD_FINDING(
                     d, "No single slow rail, unused NIC, PCIe, NVLink, hash or placement that "
                        "was tried gives this. Other traffic, or a lower rate on all links, "
                        "could; --fit finds that rate.");
}
