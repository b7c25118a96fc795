#include "live/endpoint/settings.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/random.h"
#include "live/environment.h"

/* Derived ports stay below the kernel's ephemeral ones. */
enum { DEFAULT_PORT = 29500, FIRST_DERIVED_PORT = 20000, DERIVED_PORTS = 9000 };

#define MAX_TIMEOUT RW_DAY
#define MAX_RATE (100000 * RW_GBPS)

static const rw_live_settings defaults = {.join_timeout = 120 * RW_SECOND,
                                          .timeout = 1800 * RW_SECOND,
                                          .dead_after = 3 * RW_SECOND,
                                          .mtu = UINT16_MAX,
                                          .shared_memory = true,
                                          .offload = true,
                                          .encrypt = true};

/* Leaves `value` alone if the variable is unset. */
static rw_comm_code read_quantity(const char *name, rw_unit unit, uint64_t least, uint64_t most,
                                  uint64_t *value, rw_live_fault *fault) {
    const char *text = rw_variable(name),
               *problem = text ? rw_parse_quantity(text, unit, value) : NULL;
    if (problem)
        return rw_live_fail(fault, RW_COMM_INVALID, "%s: '%.60s' %s", name, text, problem);
    if (text && (*value < least || *value > most))
        return rw_live_fail(fault, RW_COMM_INVALID, "%s is %.60s, and must be from %s to %s", name,
                            text, rw_spell_exact(least, unit).text,
                            rw_spell_exact(most, unit).text);
    return RW_COMM_OK;
}

static rw_comm_code read_count(const char *name, uint32_t least, uint32_t most, uint32_t *value,
                               rw_live_fault *fault) {
    uint64_t wide = *value;
    RW_LIVE_TRY(read_quantity(name, RW_COUNT, least, most, &wide, fault));
    *value = (uint32_t)wide;
    return RW_COMM_OK;
}

static rw_comm_code read_switch(const char *name, bool *value, rw_live_fault *fault) {
    uint32_t number = *value;
    RW_LIVE_TRY(read_count(name, 0, 1, &number, fault));
    *value = number;
    return RW_COMM_OK;
}

static rw_comm_code read_time(const char *name, rw_time least, rw_time *value,
                              rw_live_fault *fault) {
    uint64_t wide = (uint64_t)*value;
    RW_LIVE_TRY(read_quantity(name, RW_TIME, (uint64_t)least, MAX_TIMEOUT, &wide, fault));
    *value = (rw_time)wide;
    return RW_COMM_OK;
}

static rw_comm_code read_rank_and_size(rw_live_settings *s, const rw_comm_config *config,
                                       const rw_launcher_variables *launcher,
                                       rw_live_fault *fault) {
    s->world_size = 1;
    if (launcher) {
        s->size_variable = launcher->world_size;
        RW_LIVE_TRY(read_count(launcher->world_size, 1, RW_MAX_LIVE_RANKS, &s->world_size, fault));
        RW_LIVE_TRY(read_count(launcher->world_rank, 0, s->world_size - 1, &s->world_rank, fault));
        s->one_host = rw_launcher_uses_one_host(launcher);
    } else if (!config->ranks && (rw_variable("RANK") || rw_variable("WORLD_SIZE"))) {
        return rw_live_fail(fault, RW_COMM_INVALID, "set both RANK and WORLD_SIZE, or neither");
    }
    if (!config->ranks)
        return RW_COMM_OK;
    if (config->rank < 0 || config->rank >= config->ranks || config->ranks > RW_MAX_LIVE_RANKS)
        return rw_live_fail(fault, RW_COMM_INVALID,
                            "rank %d of %d: ranks count from 0, and there can be %d", config->rank,
                            config->ranks, RW_MAX_LIVE_RANKS);
    /* A job of more ranks than the launcher started has the others elsewhere. */
    s->one_host &= (uint32_t)config->ranks <= s->world_size;
    s->size_variable = NULL;
    s->world_rank = (uint32_t)config->rank;
    s->world_size = (uint32_t)config->ranks;
    return RW_COMM_OK;
}

static bool is_numeric(const char *address) {
    struct in6_addr parsed;
    return inet_pton(AF_INET, address, &parsed) == 1 || strchr(address, ':');
}

static rw_comm_code read_address(rw_live_settings *s, const rw_comm_config *config,
                                 const rw_launcher_variables *launcher, rw_live_fault *fault) {
    const char *given = config->address ? config->address : rw_variable("MASTER_ADDR");
    if (s->world_size == 1 || (s->one_host && !(given && is_numeric(given))))
        given = "127.0.0.1";
    if (given && *given) {
        given += *given == '[';
        s->root.count = 1;
        rw_append(s->root.names[0], RW_HOST_BYTES, "%.*s", (int)strcspn(given, "]"), given);
    } else {
        rw_guess_root_hosts(launcher, &s->root);
    }
    if (!s->root.count && !s->exchange)
        return rw_live_fail(fault, RW_COMM_INVALID, "set MASTER_ADDR to the address of rank 0");
    return RW_COMM_OK;
}

/* Jobs that share a host need ports of their own. PyTorch's variables come with its default. */
static uint32_t default_port(const rw_live_settings *s, const rw_launcher_variables *launcher) {
    if (!launcher || launcher->may_be_scripted || !s->job_id.hash)
        return DEFAULT_PORT;
    return FIRST_DERIVED_PORT + rw_scale_below(s->job_id.hash, DERIVED_PORTS);
}

static rw_comm_code read_port(rw_live_settings *s, const rw_comm_config *config,
                              const rw_launcher_variables *launcher, rw_live_fault *fault) {
    if (config->port < 0 || config->port > UINT16_MAX)
        return rw_live_fail(fault, RW_COMM_INVALID, "%d is no port number", config->port);
    uint32_t port = config->port ? (uint32_t)config->port : default_port(s, launcher);
    if (!config->port) {
        RW_LIVE_TRY(read_count("MASTER_PORT", 1, UINT16_MAX, &port, fault));
        /* torchrun's own store already listens there. */
        if (rw_variable_is("TORCHELASTIC_USE_AGENT_STORE", "True"))
            port = port < UINT16_MAX ? port + 1 : port - 1;
    }
    s->port = (uint16_t)port;
    return RW_COMM_OK;
}

static rw_comm_code read_options(rw_live_settings *s, const rw_comm_config *config,
                                 rw_live_fault *fault) {
    s->key = config->key && *config->key ? config->key : rw_variable("RAILWEAVE_KEY");
    s->interfaces = config->interfaces ? config->interfaces : rw_variable("RAILWEAVE_INTERFACES");
    RW_LIVE_TRY(read_time("RAILWEAVE_TIMEOUT", RW_MS, &s->timeout, fault));
    RW_LIVE_TRY(read_time("RAILWEAVE_TIMEOUT", RW_MS, &s->join_timeout, fault));
    RW_LIVE_TRY(read_time("RAILWEAVE_DEAD_AFTER", 500 * RW_MS, &s->dead_after, fault));
    RW_LIVE_TRY(read_count("RAILWEAVE_MTU", RW_LEAST_MTU, UINT16_MAX, &s->mtu, fault));
    RW_LIVE_TRY(read_quantity("RAILWEAVE_RATE", RW_RATE, RW_MBPS, MAX_RATE, &s->rate, fault));
    RW_LIVE_TRY(rw_wire_mechanisms_read(&s->mechanisms, fault));
    s->paths = RW_MIN(s->mechanisms.balance->default_paths, RW_MAX_SOCKETS);
    RW_LIVE_TRY(read_count("RAILWEAVE_PATHS", 1, RW_MAX_SOCKETS, &s->paths, fault));
    RW_LIVE_TRY(read_switch("RAILWEAVE_SHM", &s->shared_memory, fault));
    RW_LIVE_TRY(read_switch("RAILWEAVE_OFFLOAD", &s->offload, fault));
    RW_LIVE_TRY(read_switch("RAILWEAVE_ENCRYPT", &s->encrypt, fault));
    if (!(config->timeout >= 0))
        return rw_live_fail(fault, RW_COMM_INVALID, "the timeout must not be negative");
    if (config->timeout > 0)
        s->timeout = s->join_timeout =
            (rw_time)RW_MIN(config->timeout * (double)RW_SECOND, (double)MAX_TIMEOUT);
    return RW_COMM_OK;
}

rw_comm_code rw_live_settings_read(rw_live_settings *settings, const rw_comm_config *given,
                                   rw_live_fault *fault) {
    rw_comm_config config = {0};
    if (given && given->size < offsetof(rw_comm_config, address))
        return rw_live_fail(fault, RW_COMM_INVALID, "set the config's size to its sizeof");
    if (given)
        memcpy(&config, given, RW_MIN(given->size, sizeof config));
    *settings = defaults;
    settings->exchange = config.exchange;
    settings->context = config.context;
    const rw_launcher_variables *launcher = rw_find_launcher();
    RW_LIVE_TRY(read_rank_and_size(settings, &config, launcher, fault));
    settings->job_id = rw_job_id_read(launcher, settings->world_size);
    RW_LIVE_TRY(read_address(settings, &config, launcher, fault));
    RW_LIVE_TRY(read_port(settings, &config, launcher, fault));
    return read_options(settings, &config, fault);
}

rw_comm_code rw_live_settings_read_options(rw_live_settings *settings, rw_live_fault *fault) {
    *settings = defaults;
    return read_options(settings, &(rw_comm_config){0}, fault);
}
