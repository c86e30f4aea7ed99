<qgis version="3.22.0">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" classificationMin="0" classificationMax="0.999" band="1" opacity="1" alphaBand="-1">
      <minMaxOrigin>
        <limits>None</limits>
      </minMaxOrigin>
      <rastershader>
        <colorrampshader colorRampType="DISCRETE" clip="0" minimumValue="0" maximumValue="0.999">
          <item value="0" color="#e8e8e8" alpha="255" label="Not modelled" />
          <item value="0.999" color="#c9e3ad" alpha="255" label="Partly in the region" />
          <item value="inf" color="#35885a" alpha="255" label="Wholly in the region" />
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
  <resourceMetadata>
    <title>Modelled cells</title>
  </resourceMetadata>
</qgis>
